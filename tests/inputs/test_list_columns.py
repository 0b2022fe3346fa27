"""A column of lists is read as a matrix."""

import numpy as np
import pytest

import fastmetrics as fm

pa = pytest.importorskip("pyarrow")
pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

CLASSES = [0, 2, 1, 2]
SCORES = [[0.5, 0.25, 0.25], [0.0, 0.25, 0.75], [0.25, 0.5, 0.25], [0.125, 0.75, 0.125]]
COLUMNS = {
    "arrow": pa.array,
    "arrow, sliced chunks": lambda rows: pa.chunked_array([pa.array([[9], *rows])[1:3], pa.array(rows)[2:]]),
    "polars": pl.Series,
    "pandas": lambda rows: pd.Series(rows, index=range(9, 9 + len(rows))),
    "pandas from parquet": lambda rows: pa.array(rows).to_pandas(),
    "pandas on arrow": lambda rows: pa.array(rows).to_pandas(types_mapper=pd.ArrowDtype),
    "numpy": lambda rows: pd.Series(rows).to_numpy(),
}
each_column = pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)


@each_column
def test_lists_give_the_results_of_the_matrix(column):
    metrics = ["log_loss", "accuracy"]
    assert dict(fm.evaluate(CLASSES, column(SCORES), metrics)) == dict(fm.evaluate(CLASSES, SCORES, metrics))
    assert fm.evaluate(CLASSES, column(SCORES), "accuracy")["accuracy"] == 0.75
    assert fm.log_loss(CLASSES, column(SCORES)) == fm.log_loss(CLASSES, SCORES)
    evaluator = fm.Evaluator("log_loss", labels=[0, 1, 2])
    evaluator.update(CLASSES, column(SCORES))
    assert evaluator.result()["log_loss"] == pytest.approx(fm.log_loss(CLASSES, SCORES))
    indicators = np.eye(3, dtype=int)[CLASSES].tolist()
    assert fm.roc_auc_score(column(indicators), column(SCORES)) == fm.roc_auc_score(indicators, SCORES)
    assert fm.accuracy_score(column(indicators), column(indicators[::-1])) == 0
    assert fm.mean_absolute_error(column(SCORES), np.zeros((4, 3))) == pytest.approx(1 / 3)
    assert fm.roc_auc_score([0, 1, 1], column([[0.1], [0.2], [0.3]])) == 1


@each_column
@pytest.mark.parametrize(
    "row, entry, problem",
    [
        (0, None, "missing"),
        (2, None, "missing"),
        (2, [0.5, 0.5], "invalid"),
        (2, [0.5, None, 0.5], "missing"),
    ],
)
def test_a_bad_list_is_refused_with_its_row(column, row, entry, problem):
    scores = list(SCORES)
    scores[row] = entry
    with pytest.raises(fm.InputError) as refused:
        fm.evaluate(CLASSES, column(scores), "log_loss")
    assert (refused.value.argument, refused.value.row, refused.value.problem) == ("y_pred", row, problem)


def test_lists_of_a_fixed_size():
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(SCORES))
    for column in (tensors, tensors.storage, pl.Series(SCORES).list.to_array(3)):
        assert fm.evaluate(CLASSES, column, "accuracy")["accuracy"] == 0.75
