"""Equal keys are one group and distinct ones never merge: in one call, in batches, and after saving."""

import datetime as dt
import itertools
import json
import pickle
import sys
import tracemalloc
import uuid
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._inputs.groups import groups_of
from fastmetrics.evaluation._group_index import GroupIndex
from tests.metrics import LABEL_KINDS, METRICS, SCORE_KINDS, assert_close, sample

pytestmark = pytest.mark.filterwarnings("error")

GRADES = ["low", "mid", "high"]
UUIDS = [uuid.UUID(int=number) for number in (0, 256, 2**127)]
BANDS = list(pd.IntervalIndex.from_breaks([5, 20, 100, 110]))
MONTHS = list(pd.period_range("2025-11", periods=3, freq="M"))
WEEKS = list(pd.interval_range(pd.Timestamp("2026-01-01"), periods=3, freq="7D", closed="left"))
NANOSECONDS = [pd.Timestamp("2026-03-01") + pd.Timedelta(n, "ns") for n in range(3)]
DECIMALS = [Decimal("0.1"), Decimal("0.25"), Decimal(10)]
LONG = ["a", "b" * 2000, "b" * 2000 + "\udc80"]


def _ordered(categories):
    return lambda keys: pd.Series(pd.Categorical(keys, categories, ordered=True))


def _arrow_chunks(keys):
    return pa.chunked_array([pa.array([key], pa.int64()).dictionary_encode("encode") for key in keys])


KEYS = {
    # Three keys in their order, and how a list of them (where None is missing) becomes a column.
    "long text": (LONG, list),
    "long text in pandas": (LONG, lambda keys: pd.Series(keys, dtype=object)),
    "long text in Arrow": (["a", "b" * 99, "c"], lambda keys: pa.array(keys, pa.string())),
    "null characters": (["a", "a\0", "a\0\0"], list),
    "bytes": ([b"a", b"a\0", b"\xff"], lambda keys: pa.array(keys, pa.binary())),
    "bytes in Polars": ([b"a", b"a\0", b"\xff"], lambda keys: pl.Series(keys, dtype=pl.Binary)),
    "both signs": ([-1, 2**63, 2**63 + 1], list),
    "unsigned": ([1, 2**63, 2**63 + 1], lambda keys: pl.Series(keys, dtype=pl.UInt64)),
    "huge integers": ([-(10**30), 1, 10**400], list),
    "128 bits": ([1, 2**100, 2**100 + 1], lambda keys: pl.Series(keys, dtype=pl.Int128)),
    "floats and integers": ([0.5, 2**53, 2**53 + 1], list),
    "dictionaries with nulls": ([1, 2**60, 2**60 + 1], _arrow_chunks),
    "decimals": (DECIMALS, list),
    "decimals in Arrow": (DECIMALS, lambda keys: pa.array(keys, pa.decimal128(9, 4))),
    "decimals in Polars": (DECIMALS, lambda keys: pl.Series(keys, dtype=pl.Decimal(9, 4))),
    "UUIDs": (UUIDS, list),
    "UUIDs in Polars": (UUIDS, lambda keys: pl.Series(keys, dtype=pl.Object)),
    "cut": (BANDS, _ordered(BANDS)),
    "cut in Arrow": (BANDS, lambda keys: pa.array(_ordered(BANDS)(keys))),
    "cut dates": (WEEKS, _ordered(WEEKS)),
    "intervals": (BANDS, lambda keys: pd.array(keys, "interval[float64, right]")),
    "periods": (MONTHS, lambda keys: pd.Series(keys, dtype="period[M]")),
    "periods in a list": (MONTHS, list),
    "ordered": (GRADES, _ordered(GRADES)),
    "ordered numbers": ([3, 1, 2], _ordered([3, 0, 1, 2])),
    "ordered in Arrow": (GRADES, lambda keys: pa.array(_ordered(GRADES)(keys))),
    "enum": (GRADES, lambda keys: pl.Series(keys, dtype=pl.Enum(GRADES))),
    "nanoseconds": (NANOSECONDS, list),
    "durations": ([dt.timedelta(seconds=n) for n in (-1, 0, 5)], list),
    "times of day": ([dt.time(9), dt.time(9, 0, 0, 1), dt.time(17)], list),
}
if hasattr(pa, "uuid"):
    KEYS["UUIDs in Arrow"] = (UUIDS, lambda keys: pa.array([key and key.bytes for key in keys], pa.uuid()))

ROWS = [2, 0, None, 1, 2, 0]
"""Which key each row has. Row i has the error 2**i, so a sum of errors shows the rows of a group."""
ERRORS = 2.0 ** np.arange(6)


def _column(case, rows):
    keys, convert = KEYS[case]
    return convert([None if at is None else keys[at] for at in rows])


def _assert_groups(report, case):
    groups = report.groups
    assert (groups["mae"] * groups["rows"]).tolist() == [2 + 32, 8, 1 + 16, 4]
    assert all(got == key for got, key in zip(groups["group"], KEYS[case][0]))
    assert pd.isna(groups["group"][3])


@pytest.mark.parametrize("case", KEYS)
def test_groups_and_their_output(case):
    report = fm.evaluate(ERRORS, np.zeros(6), "mae", by=_column(case, ROWS))
    _assert_groups(report, case)
    plain = json.loads(json.dumps(report.to_dict(), allow_nan=False))["groups"]["group"]
    assert len(set(plain)) == 4 and plain[3] is None
    assert max(map(len, repr(report).splitlines())) < 120
    if KEYS[case][0] is not LONG:  # Frames hold only valid Unicode.
        assert report.groups.to_pandas()["group"].isna().tolist() == [False, False, False, True]
        column = report.groups.to_polars()["group"]
        assert column.dtype != pl.Object and column.n_unique() == 4 and column.null_count() == 1


@pytest.mark.parametrize("case", KEYS)
def test_batches_merges_and_saved_files(case):
    def fed(evaluator, *rows):
        for row in rows:
            evaluator.update(ERRORS[[row]], [0.0], by=_column(case, [ROWS[row]]))
        return evaluator

    def reloaded(evaluator):
        return pickle.loads(pickle.dumps(evaluator))  # The state is the saved file.

    _assert_groups(fed(fm.Evaluator("mae"), *range(6)).result(), case)
    first = fed(reloaded(fed(fm.Evaluator("mae"), 2, 0)), 1)
    second = reloaded(fed(fm.Evaluator("mae"), 3, 4, 5))
    _assert_groups(reloaded(second.merge(first)).result(), case)


@pytest.mark.parametrize("case", KEYS)
def test_clusters_and_splitters(case):
    rows = [0, 1, 2, 2, 1, 0, 0, 1, 2]
    column, x = _column(case, rows), np.arange(9.0)
    intervals = [fm.evaluate(x, 0 * x, "mae", ci=0.9, cluster=c).intervals["mae"] for c in (column, rows)]
    assert intervals[0] == pytest.approx(intervals[1], rel=0.2, nan_ok=True)
    tests = sorted(test.tolist() for _, test in fm.LeaveOneGroupOut().split(x, groups=column))
    assert tests == [[0, 5, 6], [1, 4, 7], [2, 3, 8]]
    _, test = fm.train_test_split(np.array(rows), stratify=column, test_size=3, random_state=0)
    assert sorted(test) == [0, 1, 2]


def test_keys_on_dask():
    dd = pytest.importorskip("dask.dataframe")
    for case in ("cut", "ordered", "periods"):
        frame = dd.from_pandas(pd.DataFrame({"y": ERRORS, "group": _column(case, ROWS)}), npartitions=3)
        _assert_groups(fm.evaluate(frame.y, 0 * frame.y, "mae", by=frame.group), case)


NOON = dt.datetime(2026, 3, 1, 12)
SAME = {
    "times": [
        np.array([NOON], "M8[ns]"),
        np.array([NOON], "M8[h]"),
        [NOON.replace(hour=13, tzinfo=ZoneInfo("Europe/Berlin"))],
        [pd.Timestamp(NOON, tz="UTC").tz_convert("Asia/Tokyo")],
        pd.Series([NOON]).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").astype("category"),
        pd.Series([NOON], dtype="timestamp[ms][pyarrow]"),
        pa.array([NOON], pa.timestamp("s", "America/Lima")),
        pl.Series([NOON]).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
    ],
    "durations": [[dt.timedelta(hours=1)], np.array([60], "m8[m]"), pd.to_timedelta(["1h"])],
    "fractions": [[Decimal("1.10")], [Decimal("1.1")], pa.array([Decimal("1.1")], pa.decimal128(20, 9))],
    "numbers": [[1], [True], np.float32([1]), np.uint64([1]), [Decimal("1.00")], [Fraction(1)]],
    "text": [["ż"], np.array(["ż"], "U99"), ["ż".encode()], pd.Categorical(["ż"], ["ż", "a"], ordered=True)],
    "intervals": [[pd.Interval(0, 1)], pd.cut([0.5], [0.0, 1.0, 2.0])],
    "spans of time": [
        [pd.Interval(*pd.date_range(NOON, periods=2, tz="UTC").tz_convert(zone))] for zone in ("UTC", "EST")
    ],
}


@pytest.mark.parametrize("case", SAME)
def test_equal_values_are_one_group_however_they_are_stored(case):
    for first, second in itertools.permutations(SAME[case], 2):
        evaluator = fm.Evaluator("mae").update([0], [1], by=first).update([0], [1], by=second)
        assert evaluator.result().groups["rows"].tolist() == [2]


def test_a_far_date_joins_nanoseconds_that_have_no_digits_to_lose():
    days = np.array(["2024-01-01", "9999-12-31"], "M8[D]")
    evaluator = fm.Evaluator("mae").update([0], [1], by=days[:1].astype("M8[ns]"))
    assert (evaluator.update([0, 0], [1, 1], by=days).result().groups["group"] == days).all()


def test_the_repeated_hour_of_autumn_is_two_times():
    times = [dt.datetime(2026, 10, 25, 2, 30, fold=fold, tzinfo=ZoneInfo("Europe/Berlin")) for fold in (0, 1)]
    assert fm.evaluate([0, 0], [1, 2], "mae", by=times).groups["mae"].tolist() == [1, 2]


def test_the_order_of_groups_does_not_depend_on_that_of_batches():
    batches = [_ordered(["mid", "low"])(["low", "mid"]), _ordered(GRADES)(["high"] * 2), ["b", "a"]]
    for order in itertools.permutations(batches):
        evaluator = fm.Evaluator("mae")
        for keys in order:
            evaluator.update([0, 0], [1, 1], by=keys)
        assert evaluator.result().groups["group"].tolist() == [*GRADES, "a", "b"]


def test_keys_that_cannot_join_change_nothing():
    days, hours = np.array([1], "M8[D]"), np.array([5], "m8[h]")
    families = [
        [1],
        ["1"],
        days,
        hours,
        UUIDS[:1],
        BANDS[:1],
        WEEKS[:1],
        MONTHS[:1],
        [pd.Period("2026-01-01")],
    ]
    for first, second in itertools.permutations(families, 2):
        index = GroupIndex(["a", "b"])
        index.slots(groups_of({"a": [1], "b": first}, 1)[1])
        with pytest.raises(ValueError, match="by holds .* but an earlier by holds"):
            index.slots(groups_of({"a": [2], "b": second}, 1)[1])
        assert len(index) == 1 and index.keys()[0].values.tolist() == [1]
        with pytest.raises(ValueError, match="row 1: it cannot be mixed"):
            groups_of([first[0], second[0]], 2)


def test_a_dtype_that_is_sure_to_be_accepted_is():
    extremes = [
        np.array([-(2**63), 2**63 - 1]),
        np.uint64([0, 2**64 - 1]),
        np.array([False, True]),
        np.array([0.5, np.inf]),
        np.longdouble([1, 2]) / 3,
        np.array(["", "\udc80"]),
        np.array([b"", b"\xff"]),
        np.array([1, 2**62], "M8[ns]"),
        np.array([1, 2**40], "M8[D]"),
        np.array(["NaT", "NaT"], "M8[D]"),
    ]
    promised = 0
    for first, second in itertools.product(extremes, repeat=2):
        index = GroupIndex(["group"])
        index.slots(groups_of(first, 2)[1])
        if index.accepts_any({"group": second.dtype}):
            index.slots(groups_of(second, 2)[1])
            promised += 1
    assert promised >= 19


@pytest.mark.parametrize("convert", [list, pd.Series, pl.Series, pa.array, lambda keys: [np.nan, *keys[1:]]])
def test_one_long_key_costs_only_its_length(convert, tmp_path):
    rows = 3000  # Few enough for an evaluator to hold the batch back.
    keys, zeros = convert([f"q{i}" for i in range(rows - 1)] + ["x" * 5000]), np.zeros(rows)

    def use(keys):
        size = len(keys)
        evaluator = fm.Evaluator("mae").update([0], [0], by=np.array(["y" * 5000]))
        evaluator.update(zeros[:size], zeros[:size], by=keys).update(zeros[:size], zeros[:size], by=keys)
        evaluator.save(tmp_path / "saved")
        assert len(fm.Evaluator.load(tmp_path / "saved").result().to_dict()["groups"]["rows"]) == size + 1
        assert fm.accuracy_score(keys[1:], keys[1:]) == 1
        fm.fold_ids_by_key(keys[1:], 5)

    use(keys[: rows - 1])  # Kernels are loaded before memory is traced.
    tracemalloc.start()
    use(keys)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6  # Padded, the keys take 60 MB.
    assert (tmp_path / "saved").stat().st_size < 300_000


def test_a_file_without_pandas_keys_loads_without_pandas(monkeypatch):
    by = {case: _column(case, ROWS) for case in ("ordered", "UUIDs", "decimals", "long text", "nanoseconds")}
    evaluator = fm.Evaluator("mae").update(ERRORS, np.zeros(6), by=by)
    saved = pickle.dumps(evaluator)
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert pickle.loads(saved).result().to_dict() == evaluator.result().to_dict()


def test_long_keys_keep_the_folds_of_padded_ones():
    keys = ["", "a", "a\0", "ż" * 64, "ż" * 65, "x" * 2000, "a"]
    assert (fm.fold_ids_by_key(keys, 250) == fm.fold_ids_by_key(np.array(keys), 250)).all()
    packed = np.array([key.bytes for key in UUIDS])
    assert (fm.fold_ids_by_key(UUIDS, 250) == fm.fold_ids_by_key(packed, 250)).all()
    ordinals = [month.ordinal for month in MONTHS]
    assert (fm.fold_ids_by_key(pa.array(pd.array(MONTHS)), 250) == fm.fold_ids_by_key(ordinals, 250)).all()


CLASSES = {
    "long text": ["a", "b" * 99, "c", "d"],
    "UUIDs": [uuid.UUID(int=n) for n in range(4)],
    "intervals": list(pd.interval_range(5, 25, freq=5)),
    "periods": list(pd.period_range("2025-11", periods=4, freq="M")),
    "large integers": [-1, 2**63, 2**63 + 1, 2**70],
    "dates": [dt.date(2026, 1, day) for day in range(1, 5)],
}


@pytest.mark.parametrize("case", CLASSES)
def test_class_labels(case):
    classes = CLASSES[case]

    def named(codes):
        return [classes[code] for code in codes]

    for metric in METRICS:
        if metric.kind in LABEL_KINDS + SCORE_KINDS:
            y, p = sample(metric.kind, 60)
            options = {"pos_label": classes[1]} if metric.positive_is_one else {}
            pred = named(p) if metric.kind in LABEL_KINDS else p
            assert_close(metric(named(y), pred, **options), metric(y, p), metric.id)
    scores = np.eye(4)[[0, 1, 2, 2]]
    for options, y, pred in [
        ({}, classes, named([0, 1, 2, 2])),
        ({"labels": classes}, classes, scores),
        ({"labels": classes}, classes, pd.DataFrame(scores, columns=classes).iloc[:, ::-1]),
        ({"pos_label": classes[1], "threshold": 0.5}, named([0, 1, 1, 0]), np.array([0, 1, 1, 1.0])),
    ]:
        evaluator = fm.Evaluator("accuracy", **options).update(y[:2], pred[:2])
        evaluator = pickle.loads(pickle.dumps(evaluator)).update(y[2:], pred[2:])
        assert evaluator.result()["accuracy"] == 0.75
        assert evaluator.classes == sorted(set(y))
    with pytest.raises(ValueError, match="labels holds .* but y_true holds durations"):
        fm.Evaluator("f1_macro", labels=classes).update(*[np.arange(4).astype("m8[s]")] * 2)
    with pytest.raises(ValueError, match="y_true holds .* but y_pred holds durations"):
        fm.accuracy_score(classes, np.arange(4).astype("m8[s]"))


def test_fractional_decimals_are_no_classes():
    with pytest.raises(ValueError, match="y_true has the value 0.1 at row 0.*whole"):
        fm.accuracy_score(DECIMALS, DECIMALS)
    with pytest.raises(ValueError, match="continuous"):
        next(fm.StratifiedKFold(2).split(np.zeros(6), DECIMALS * 2))


def test_decimal_strata_are_binned_as_floats_are():
    rows, tenths = np.arange(40), [Decimal(n) / 10 for n in range(40)]
    parts = [fm.train_validation_test_split(rows, stratify=s, random_state=0) for s in (tenths, rows / 10)]
    assert all(map(np.array_equal, *parts))


def test_chunks_with_more_values_than_their_indices_can_count():
    indices = pa.array(range(100), pa.int8())
    chunks = [pa.DictionaryArray.from_arrays(indices, [f"{c}{i:02}" for i in range(100)]) for c in "baab"]
    column = pa.chunked_array(chunks)
    for keys in (column, pd.Series(pd.arrays.ArrowExtensionArray(column))):
        groups = fm.evaluate(np.zeros(400), np.ones(400), "mae", by=keys).groups
        assert groups["group"].tolist() == sorted(set(column.to_pylist())) and set(groups["rows"]) == {2}
        assert fm.accuracy_score(keys, column.to_pylist()) == 1


def test_a_null_in_a_chunked_dictionary_is_missing():
    column = pa.chunked_array([pa.array([1, None, 3]).dictionary_encode()])
    series = pd.Series(pd.arrays.ArrowExtensionArray(column))
    for values in (column, pa.table({"y": column}), series, series.to_frame()):
        for function in (fm.mean_squared_error, fm.accuracy_score):
            with pytest.raises(ValueError, match="missing value at row 1"):
                function(values, [1, 1, 3])
        assert fm.evaluate([0] * 3, [1, 2, 3], "mae", by=values).groups["mae"].tolist() == [1, 3, 2]


def test_times_of_day_do_not_lose_their_nanoseconds():
    times = pl.Series([1, 2, 1]).cast(pl.Time)
    with pytest.raises(ValueError, match="cast the column to Duration"):
        fm.evaluate([1, 2, 3], [1, 2, 3], "mae", by=times)
    groups = fm.evaluate([1, 2, 3], [1, 2, 3], "mae", by=times.cast(pl.Duration("ns"))).groups
    assert groups["rows"].tolist() == [2, 1]
