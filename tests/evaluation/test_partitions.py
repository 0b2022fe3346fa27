"""Dask arguments pair by position, whatever their indexes, their cuts and Dask's optimiser do."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

ROWS = 1200
VALUES = np.random.default_rng(0).random(ROWS)
TABLE = pd.DataFrame(
    {"id": np.arange(ROWS), "y": VALUES + 1, "x": VALUES, "a": -VALUES, "b": 0.0, "c": 0.0, "d": 0.0}
)

FRAMES = {
    "as read": lambda frame: frame,
    "sampled": lambda frame: frame.sample(frac=1, random_state=0),
    "mixed anew each time": lambda frame: frame.map_partitions(lambda part: part.sample(frac=1), meta=frame),
    "shuffled": lambda frame: frame.shuffle("id"),
    "shuffled and filtered": lambda frame: frame.shuffle("id").query("a < 0"),
    "merged": lambda frame: frame[["id", "y", "a"]].merge(frame[["id", "x", "b"]], on="id", broadcast=False),
    "grouped": lambda frame: frame.groupby("id").mean(split_out=3),
    "indexed": lambda frame: frame.set_index("a"),
    "repartitioned": lambda frame: frame.repartition(npartitions=3),
    "cut by size": lambda frame: frame.repartition(partition_size="20kB"),
    "split by size": lambda frame: frame.repartition(partition_size="6kB"),
}


def predicted(frame):
    """As a model gives them: from the whole partition, and with a new index."""
    return frame.map_partitions(lambda part: pd.Series(part.x.to_numpy()), meta=(None, float))


PREDICTIONS = {
    "a column": lambda frame: frame.x,
    "computed": predicted,
    "cut elsewhere": lambda frame: predicted(frame).repartition(npartitions=2),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for number in range(4):
        TABLE[300 * number : 300 * (number + 1)].to_parquet(folder / f"{number}.parquet", index=False)
    return dd.read_parquet(folder)


def assert_paired(y, p, rows=ROWS):
    report = fm.evaluate(y, p, "max_error")
    assert (report.rows, report["max_error"]) == (rows, pytest.approx(1))


@pytest.mark.parametrize("prediction", PREDICTIONS)
@pytest.mark.parametrize("kind", FRAMES)
def test_columns_of_one_frame_keep_their_rows_together(files, kind, prediction):
    frame = FRAMES[kind](files)
    assert_paired(frame.y, PREDICTIONS[prediction](frame))


def test_other_sources_with_as_many_partitions_may_be_cut_elsewhere(files):
    pieces = [dask.delayed(TABLE.x[start:stop]) for start, stop in ((0, 1), (1, 1), (1, 700), (700, ROWS))]
    assert_paired(files.y, dd.from_delayed(pieces))
    assert_paired(files.y, dd.from_pandas(TABLE.x.set_axis(TABLE.index[::-1]), npartitions=4, sort=False))


def test_unequal_lengths_are_refused(files):
    with pytest.raises(ValueError, match=r"partition .* different lengths: \d00, \d99 rows"):
        fm.evaluate(files.y, files[files.id < ROWS - 1].x, "mae")
    with pytest.raises(ValueError, match="partition 0.* different lengths"):
        fm.evaluate(files.y, files.x, "mae", by=files[files.id >= 300].b)
    with pytest.raises(ValueError, match="different lengths: 1200, 1199 rows"):
        fm.evaluate(files.y, dd.from_pandas(TABLE.x[1:], npartitions=4), "mae")


def test_no_row_is_lost_where_partitions_are_split_by_size(files):
    frame = files[["y", "x", "a"]].repartition(partition_size="3kB")
    with pytest.raises(ValueError, match="call persist"):
        fm.evaluate(frame.y, predicted(frame), "mae")
    frame = frame.persist()
    assert_paired(frame.y, predicted(frame))


@pytest.mark.parametrize("method", ["disk", "p2p"])
@pytest.mark.parametrize("kind", ["shuffled", "merged"])
def test_an_array_with_a_shuffle_to_itself_is_refused(files, kind, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        frame = FRAMES[kind](files)
        for y in (frame.y, frame.y.values):
            with pytest.raises(ValueError, match="call persist"):
                fm.evaluate(y, frame.x.values, "mae")


CALLS_THAT_READ_COLUMNS_APART = {
    "numbers": lambda frame: fm.mean_absolute_error(frame.y, frame.x),
    "scores": lambda frame: fm.roc_auc_score(frame.y > 0, frame.x.values),
    "labels": lambda frame: fm.accuracy_score(frame.y > 0, frame.x > 0),
    "weights": lambda frame: fm.mean_absolute_error(TABLE.y, TABLE.x, sample_weight=abs(frame.x)),
    "keys": lambda frame: fm.evaluate(TABLE.y, TABLE.x, "mae", by=frame.id % 2),
    "batch": lambda frame: fm.Evaluator("mae").update(frame.y, frame.x),
    "compare": lambda frame: fm.compare(frame.y, frame.x, frame.x * 2, "mae"),
    "threshold": lambda frame: fm.best_threshold(frame.y > 0, frame.x),
    "beside memory": lambda frame: fm.evaluate(frame.y, TABLE.x, "mae"),
}


@pytest.mark.parametrize("call", CALLS_THAT_READ_COLUMNS_APART)
def test_a_shuffled_column_is_never_computed_by_itself(files, call):
    with pytest.raises(ValueError, match=r"shuffled, merged or sorted.*persist"):
        CALLS_THAT_READ_COLUMNS_APART[call](FRAMES["shuffled"](files))


def test_a_function_takes_columns_whose_order_is_fixed(files):
    for frame in (files, files.shuffle("id").persist()):
        assert fm.mean_absolute_error(frame.y, frame.x) == pytest.approx(abs(TABLE.y - TABLE.x).mean())


def test_arrays_that_share_their_shuffle(files):
    both = files.shuffle("id")[["y", "x"]].values
    assert_paired(both[:, 0], both[:, 1])
    kept = files.shuffle("id").persist()
    assert_paired(kept.y, kept.x.values)


def test_some_of_the_partitions(files):
    frame = files.partitions[1:3]
    assert_paired(frame.y, predicted(frame), rows=600)


def test_no_rows_are_refused():
    with pytest.raises(ValueError, match="empty"):
        fm.evaluate(da.zeros(0), da.zeros(0), "mae")


@pytest.mark.parametrize("kind", ["as read", "shuffled"])
def test_the_columns_in_use_are_read_once_and_the_others_never(kind):
    reads = []

    def read(number, columns=None):
        reads.append(set(columns or TABLE))
        return TABLE[300 * number : 300 * (number + 1)][columns or list(TABLE)]

    frame = FRAMES[kind](dd.from_map(read, range(4), meta=TABLE[:0]))
    assert_paired(frame.y, frame.x)
    assert [columns - {"id"} for columns in reads] == [{"x", "y"}] * 4
