"""Equal keys are one group, and distinct keys are not, whatever type each file stores them in."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

JOB = "data --truth y --pred p --metrics mae --by k"
DAY = datetime(2026, 3, 1)
INSTANT = DAY.replace(tzinfo=UTC)


def save(*columns):
    Path("data").mkdir()
    for number, keys in enumerate(columns):
        table = pa.table({"y": [0.5] * len(keys), "p": [1.5] * len(keys), "k": keys})
        pq.write_table(table, f"data/{number}.parquet")


def decimals(texts, precision, scale):
    return pa.array(map(Decimal, texts.split()), pa.decimal128(precision, scale))


def groups(result):
    return [(group["key"]["k"], group["rows"]) for group in result["models"]["p"]["groups"]]


CASES = {
    "time units": (
        [
            pa.array([DAY], pa.timestamp("ms")),
            pa.array([DAY, DAY.replace(microsecond=1)], pa.timestamp("us")),
        ],
        [("2026-03-01 00:00:00.000000", 2), ("2026-03-01 00:00:00.000001", 1)],
    ),
    "zones": (
        [pa.array([INSTANT], pa.timestamp("ms", zone)) for zone in ("Europe/Berlin", "UTC", "Asia/Tokyo")],
        [("2026-03-01 01:00:00.000+0100", 3)],
    ),
    "a zone and none": (
        [pa.array([DAY], pa.timestamp("ms")), pa.array([INSTANT], pa.timestamp("ms", "UTC"))],
        [("2026-03-01 00:00:00.000", 1), ("2026-03-01 00:00:00.000Z", 1)],
    ),
    "dates and times": (
        [pa.array([date(2026, 3, 1)]), pa.array([DAY, None], pa.timestamp("ms"))],
        [("2026-03-01 00:00:00.000", 2), (None, 1)],
    ),
    "times and text": (
        [pa.array(["2026-03-01", "2026-03-01T00:00:00", "never"]), pa.array([DAY], pa.timestamp("ms"))],
        [("2026-03-01 00:00:00.000", 3), ("never", 1)],
    ),
    "times of day": (
        [pa.array([time(9)], pa.time32("ms")), pa.array([time(9)], pa.time64("us"))],
        [("09:00:00.000000", 2)],
    ),
    "durations": (
        [
            pa.array([1, 10], pa.duration("s")),
            pa.array(
                [timedelta(seconds=1), timedelta(seconds=2), timedelta(milliseconds=1)], pa.duration("ms")
            ),
        ],
        [("1", 1), ("1000", 2), ("2000", 1), ("10000", 1)],
    ),
    "decimal scales": (
        [decimals("1.5 10", 5, 1), decimals("1.5 1.501 9", 38, 3), pa.array([9], pa.int8())],
        [("1.500", 2), ("1.501", 1), ("9.000", 2), ("10.000", 1)],
    ),
    "decimals and floats": ([decimals("0.1", 38, 18), pa.array([0.1, 0.25])], [(0.1, 2), (0.25, 1)]),
    "integer widths": (
        [pa.array([-1, 7], pa.int8()), pa.array([7, 255], pa.uint8()), pa.array([7, 2**53 + 1, 2**53])],
        [(-1, 1), (7, 3), (255, 1), (2**53, 1), (2**53 + 1, 1)],
    ),
    "signed and unsigned": (
        [pa.array([-1, 7]), pa.array([7, 10, 2**64 - 1, 2**64 - 2], pa.uint64())],
        [(-1, 1), (7, 2), (10, 1), (2**64 - 2, 1), (2**64 - 1, 1)],
    ),
    "integers and floats": ([pa.array([1, 2]), pa.array([1.0, float("nan")])], [(1, 2), (2, 1), (None, 1)]),
    "booleans and integers": ([pa.array([True, False]), pa.array([1])], [(0, 1), (1, 2)]),
    "kinds of text": (
        [pa.array(["a"]), pa.array(["a"], pa.large_string()), pa.array(["b", "a"]).dictionary_encode()],
        [("a", 3), ("b", 1)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_groups_across_files(scored, name):
    columns, expected = CASES[name]
    save(*columns)
    assert groups(scored(JOB)) == expected
    assert groups(scored(f"{JOB} --metrics median_absolute_error")) == expected  # With the rows held.


@pytest.mark.parametrize("exact", [pa.array([2**53 + 1]), decimals("0.10000000000000000001", 38, 20)])
def test_keys_that_floats_would_merge_are_refused(refused, exact):
    save(pa.array([2.0**53, 0.1]), exact)
    assert "1.parquet, column 'k': it holds" in refused(3, JOB)


def test_a_cluster_may_span_files(scored):
    days = [DAY + timedelta(days=number) for number in range(8)]
    found = []
    for first_unit in ("us", "ns"):
        for name, unit in (("a", first_unit), ("b", "ns")):
            columns = {"y": [0.5] * 8, "p": list(range(8)), "k": pa.array(days, pa.timestamp(unit))}
            pq.write_table(pa.table(columns), name)
        found.append(scored("a b --truth y --pred p --metrics mae --ci 0.9 --resamples 50 --cluster k"))
    assert found[0] == found[1]
