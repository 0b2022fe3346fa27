import pickle

import dask.array as da
import numpy as np
import pytest
import sklearn.metrics
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier

import fastmetrics as fm
from tests.evaluation.cases import assert_same_reports
from tests.metrics import sample

ROWS = 400
BY, W = np.arange(ROWS) % 3, np.random.default_rng(1).random(ROWS)


def squared(y, p):
    return (y - p) ** 2


def f1_of(tp, fp, fn, tn):
    return 2 * tp / (2 * tp + fp + fn)


# Each of these is a built-in metric under another name.
RMSE = fm.row_metric("mine", squared, higher_is_better=False, finish=np.sqrt)
BRIER = fm.row_metric("mine", squared, higher_is_better=False, reads="scores")
ACCURACY = fm.row_metric("mine", np.equal, higher_is_better=True, reads="labels")
F1 = fm.count_metric("mine", f1_of, higher_is_better=True)
AUC = fm.function_metric("mine", sklearn.metrics.roc_auc_score, higher_is_better=True, reads="scores")
MAE = fm.function_metric("mine", sklearn.metrics.mean_absolute_error, higher_is_better=False)
STREAMED = [
    (RMSE, "rmse", "real"),
    (BRIER, "brier", "probabilities"),
    (ACCURACY, "accuracy", "multiclass"),
    (F1, "f1", "binary"),
]
TWINS = [*STREAMED, (AUC, "roc_auc", "scores"), (MAE, "mae", "real")]


def each(twins):
    return pytest.mark.parametrize(("mine", "name", "kind"), twins, ids=[twin[1] for twin in twins])


def assert_twins(report, name):
    assert report["mine"] == pytest.approx(report[name])
    assert report.groups["mine"] == pytest.approx(report.groups[name])


@each(TWINS)
@pytest.mark.parametrize("w", [None, W], ids=["plain", "weighted"])
def test_values_and_groups(mine, name, kind, w):
    assert_twins(fm.evaluate(*sample(kind, ROWS), [mine, name], sample_weight=w, by=BY), name)


@each(TWINS)
def test_intervals_and_paired_tests(mine, name, kind):
    (y, a), b = sample(kind, ROWS), sample(kind, ROWS, 1)[1]
    report = fm.evaluate(y, a, [mine, name], ci=0.9, by=BY % 2, n_resamples=200)
    low, high = report.intervals[name]
    assert report.intervals["mine"] == pytest.approx((low, high), abs=(high - low) / 4)
    assert report.groups["mine_low"] == pytest.approx(report.groups[f"{name}_low"], abs=(high - low) / 2)
    found = fm.compare(y, a, b, [mine, name], ci=0.9, n_resamples=200, cluster=np.arange(ROWS) // 4)
    width = found[name].high - found[name].low
    assert found["mine"][:3] == pytest.approx(found[name][:3], abs=width / 4)


def test_the_interval_of_a_total_is_for_this_number_of_rows():
    right = fm.count_metric("right", lambda tp, fp, fn, tn: tp + tn, higher_is_better=True)
    y = np.arange(2000) % 2
    report = fm.evaluate(y, y ^ (np.arange(2000) % 10 < 1), [right, "accuracy"], ci=0.95)
    assert np.divide(report.intervals["right"], 2000) == pytest.approx(
        report.intervals["accuracy"], abs=0.003
    )


@each(STREAMED)
def test_batches_files_pickles_and_dask(mine, name, kind, tmp_path):
    y, p = sample(kind, ROWS)
    whole, evaluator = fm.evaluate(y, p, [mine, name], by=BY), fm.Evaluator([mine, name])
    for rows in np.array_split(np.arange(ROWS), 7):
        evaluator.update(y[rows], p[rows], by=BY[rows])
    evaluator.save(tmp_path / "state")
    loaded, copied = (
        fm.Evaluator.load(tmp_path / "state", metrics=[mine]),
        pickle.loads(pickle.dumps(evaluator)),
    )
    on_dask = fm.evaluate(da.from_array(y, 150), da.from_array(p, 150), [mine, name], by=BY)
    for report in (evaluator.result(), loaded.result(), copied.result(), on_dask):
        assert_same_reports(report, whole)
    assert_twins(loaded.merge(copied).result(), name)


def test_a_file_needs_the_metric_that_it_names(tmp_path):
    evaluator = fm.Evaluator([RMSE]).update([1.0], [2.0])
    evaluator.save(tmp_path / "state")
    with pytest.raises(ValueError, match="'mine'.*pass it to load"):
        fm.Evaluator.load(tmp_path / "state")
    with pytest.raises(ValueError, match="'mine' of another kind"):
        fm.Evaluator.load(tmp_path / "state", metrics=[BRIER])
    with pytest.raises(ValueError, match="cannot merge"):
        evaluator.merge(fm.Evaluator([F1]))
    with pytest.raises(ValueError, match="mine needs all rows"):
        fm.Evaluator([AUC])


@each([twin for twin in TWINS if twin[1] != "accuracy"])
def test_cross_validation(mine, name, kind):
    y, p = sample(kind, ROWS)
    model = LinearRegression() if kind == "real" else LogisticRegression()
    folds = fm.cross_evaluate(model, p[:, None], y, [mine, name], cv=3).folds
    assert folds["mine"] == pytest.approx(folds[name])


@pytest.mark.parametrize("higher", [True, False])
def test_every_cut_is_tried(higher):
    def near_forty_alarms(tp, fp, fn, tn):
        return (1 if higher else -1) * (tp / 1000 - abs(tp + fp - 40))

    metric, (y, p) = (
        fm.count_metric("budget", near_forty_alarms, higher_is_better=higher),
        sample("scores", ROWS),
    )
    values = [near_forty_alarms(*fm.binary_confusion(y, p, threshold=t)) for t in [-np.inf, *p.tolist()]]
    best = fm.best_threshold(y, p, maximize=metric)
    assert best.value == (max if higher else min)(values)
    assert (
        fm.Evaluator([metric], threshold=0, keep=["curves"]).update(y, p).best_threshold(maximize=metric)
        == best
    )


def test_scores_follow_the_positive_class_and_the_columns():
    y = np.array(["ham", "spam", "spam"])
    assert fm.evaluate(y, [0.9, 0.2, 0.2], [BRIER], pos_label="ham")["mine"] == pytest.approx(0.03)
    of_truth = fm.row_metric("p", lambda y, p: p[np.arange(len(y)), y], higher_is_better=True, reads="scores")
    assert fm.evaluate(["b", "c"], [[0, 0.5, 0.5], [0, 0, 1]], [of_truth], labels=list("abc"))["p"] == 0.75


def test_long_columns_and_several_outputs():
    y, p = sample("real", 300_001)
    assert fm.evaluate(y, p, [RMSE])["mine"] == pytest.approx(fm.root_mean_squared_error(y, p))
    y, p = y[1:].reshape(-1, 3), p[1:].reshape(-1, 3)
    assert fm.evaluate(y, p, [RMSE])["mine"] == pytest.approx(fm.mean_squared_error(y, p) ** 0.5)


def fails(*arrays):
    raise KeyError("oops")


FAULTS = {
    "raised KeyError": fails,
    "returned the shape": lambda first, *rest: np.zeros(len(first) + 1),
    "gave NaN": lambda first, *rest: first * np.nan,
    "must return real numbers": lambda *arrays: None,
}


@pytest.mark.parametrize("make", [fm.row_metric, fm.count_metric])
@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_function_is_named_and_changes_nothing(make, message):
    faulty = False

    def function(*arrays):
        return FAULTS[message](*arrays) if faulty else arrays[0]

    evaluator = fm.Evaluator([make("mine", function, higher_is_better=True), "accuracy"])
    before = evaluator.update([0, 1], [1, 1], by=[1, 2]).update([0, 1], [0, 0], by=[1, 2]).result()
    faulty = True
    with pytest.raises(ValueError, match=f"'mine'.*{message}"):
        evaluator.update([0, 1], [0, 1], by=[1, 3])
    faulty = False
    assert_same_reports(evaluator.result(), before)


@pytest.mark.parametrize("function", [fails, lambda y, p: y, lambda y, p: np.nan])
def test_a_faulty_function_of_all_rows_is_named(function):
    with pytest.raises(ValueError, match="The metric 'mine'"):
        fm.evaluate([1, 2], [1, 2], [fm.function_metric("mine", function, higher_is_better=True)])


def test_a_division_by_a_count_of_zero_is_undefined():
    report = fm.evaluate([0, 0, 1], [0, 0, 1], [F1], by=[1, 1, 2])
    assert np.isnan(report.groups["mine"][0]) and report["mine"] == 1


@pytest.mark.parametrize("make", [fm.row_metric, fm.function_metric])
def test_functions_cannot_change_the_callers_arrays_or_hide_bad_rows(make):
    def vandal(y, p):
        y[:], p[:] = 0, 0
        return y if make is fm.row_metric else 0

    y, p, metric = np.array([1.0, 2]), np.array([2.0, 4]), make("mine", vandal, higher_is_better=True)
    assert dict(fm.evaluate(y, p, [metric, "mae"])) == {"mine": 0, "mae": 1.5}
    assert (y.tolist(), p.tolist()) == ([1, 2], [2, 4])
    with pytest.raises(ValueError, match="y_pred has NaN.* row 1"):
        fm.evaluate(y, [1, np.nan], [metric])


def test_names():
    with pytest.raises(ValueError, match="Two different metrics are named 'mine'"):
        fm.evaluate([1], [1], [RMSE, MAE])
    with pytest.raises(ValueError, match="name"):
        fm.row_metric("rows", squared, higher_is_better=False)
    # A later version may bring a built-in metric of any name, so a user's own may shadow one.
    assert fm.evaluate([0], [3], [fm.row_metric("mae", squared, higher_is_better=False)])["mae"] == 9
    needs_option = ("fbeta", "recall_at_precision", "precision_at_recall", "tpr_at_fpr")
    assert all(fm.metric(name).built_in for name in fm.metric_names() if not name.startswith(needs_option))
    with pytest.raises(ValueError, match=r"Unknown metric 'wombat'\. metric_names"):
        fm.metric("wombat")


def strict_precision(tp, fp, fn, tn):
    if not (tp + fp).all():
        raise ZeroDivisionError
    return tp / (tp + fp)


ROOT_OF_BIAS = fm.row_metric("mine", lambda y, p: p - y, higher_is_better=False, finish=np.sqrt)


@pytest.mark.parametrize(
    "mine", [ROOT_OF_BIAS, fm.count_metric("mine", strict_precision, higher_is_better=True)]
)
def test_a_batch_is_refused_if_one_group_would_fail_the_result(mine):
    evaluator = fm.Evaluator([mine]).update([0, 0, 1], [1, 1, 1], by=[1, 1, 1])
    before = evaluator.result()
    with pytest.raises(ValueError, match="The metric 'mine'"):
        evaluator.update([0, 1], [1, 0], by=[1, 2])
    assert_same_reports(evaluator.result(), before)
    assert evaluator.update([1], [1], by=[2]).result().groups["rows"].tolist() == [3, 1]


def test_a_formula_sees_no_partition_by_itself():
    p = da.from_array(np.array([-1.0, -1, 9, 9]), chunks=2)
    assert fm.evaluate(da.zeros(4, chunks=2), p, [ROOT_OF_BIAS])["mine"] == 2


def test_a_masked_result_is_nan():
    with pytest.raises(ValueError, match="'mine' gave NaN or infinity for row 1"):
        fm.evaluate([1, -1], [1, 1], fm.row_metric("mine", lambda y, p: np.ma.log(y), higher_is_better=True))


@pytest.mark.parametrize("pos_label", [0, 1])
def test_cross_validation_passes_decision_values_as_they_are(pos_label):
    hinge = fm.row_metric(
        "hinge", lambda y, p: np.maximum(1 - (2 * y - 1) * p, 0), higher_is_better=False, reads="scores"
    )
    y, scores = sample("scores", ROWS)
    X, train, test = scores[:, None], np.arange(200), np.arange(200, ROWS)
    margins = RidgeClassifier().fit(X[train], y[train]).decision_function(X[test])
    found = fm.cross_evaluate(RidgeClassifier(), X, y, hinge, cv=[(train, test)], pos_label=pos_label)
    assert found.mean["hinge"] == pytest.approx(sklearn.metrics.hinge_loss(y[test], margins))


@pytest.mark.parametrize("w", [None, BY], ids=["plain", "counts"])
def test_the_interval_of_a_function_that_is_a_total(w):
    def total_error(y, p, sample_weight=1):
        assert np.all(sample_weight % 1 == 0)
        return (abs(y - p) * sample_weight).sum()

    total, (y, p) = fm.function_metric("total", total_error, higher_is_better=False), sample("real", ROWS)
    report = fm.evaluate(y, p + 50, [total, "mae"], sample_weight=w, weights_are="counts", ci=0.95)
    width = np.ptp(report.intervals["total"]) / (ROWS if w is None else w.sum())
    assert width == pytest.approx(np.ptp(report.intervals["mae"]), rel=0.15)


def test_extreme_weights_do_not_misplace_the_interval_of_a_total():
    hits = fm.count_metric("hits", lambda tp, fp, fn, tn: tp, higher_is_better=True)
    (y, p), options = sample("binary", ROWS), {"weights_are": "importance", "ci": 0.95}
    with pytest.raises(ValueError, match="'hits' depends on the scale"):
        fm.evaluate(y, p, hits, sample_weight=W * 1e-30, **options)
    tiny, usual = (fm.evaluate(y, p, F1, sample_weight=w, **options) for w in (W * 1e-30, W))
    assert tiny.intervals["mine"] == pytest.approx(usual.intervals["mine"])


def test_no_column_of_the_groups_replaces_another():
    low = fm.row_metric("mae_low", squared, higher_is_better=False)
    with pytest.raises(ValueError, match="both named 'mae_low'"):
        fm.evaluate(*sample("real", ROWS), ["mae", low], by=BY, ci=0.95)
    groups = fm.evaluate([1, 2], [1, 2], "mae", by={"rows": [5, 6], "rows_key": [7, 8]}).groups
    assert [groups[name].tolist() for name in groups.key_names] == [[5, 6], [7, 8]]
