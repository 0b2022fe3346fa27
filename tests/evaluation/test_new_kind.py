"""One module and one row of the table give a new kind of summary every way in."""

import json

import dask.array as da
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._formulas.recipe import Recipe
from fastmetrics._formulas.table import TABLE
from fastmetrics._summaries.kind import Kind
from fastmetrics._summaries.mergeable import Mergeable
from fastmetrics.cli import main
from tests.evaluation.smallest_error import Closeness, smallest_error

Y, P, BY = np.zeros(60), np.arange(60.0, 0, -1), np.arange(60) % 3


@pytest.fixture(autouse=True)
def table_row(monkeypatch):
    monkeypatch.setitem(
        TABLE, "min_error", lambda: Recipe(Closeness(), smallest_error, higher_is_better=False)
    )


def test_one_call_batches_files_and_dask(tmp_path):
    metrics = ["min_error", "mae"]
    fm.Evaluator(metrics).update(Y[:20], P[:20], by=BY[:20]).save(tmp_path / "state")
    rest = fm.Evaluator(metrics).update(Y[20:], P[20:], by=BY[20:])
    for report in (
        fm.evaluate(Y, P, metrics, by=BY),
        fm.Evaluator.load(tmp_path / "state").merge(rest).result(),
        fm.evaluate(da.from_array(Y, 25), da.from_array(P, 25), metrics, by=BY),
    ):
        assert (report["min_error"], report.groups["min_error"].tolist()) == (1, [3, 2, 1])


def test_intervals_and_paired_tests():
    low, high = fm.evaluate(Y, P, "min_error", ci=0.9, n_resamples=100).intervals["min_error"]
    assert low <= 1 < high < 10
    assert fm.compare(Y, P + 100, P, "min_error", n_resamples=100)["min_error"].difference == pytest.approx(
        100
    )


def test_the_command_line(tmp_path, capsys):
    (tmp_path / "p.csv").write_text("y,p\n0.5,3.5\n2.5,1.5\n")
    options = ["--truth", "y", "--pred", "p", "--metrics", "min_error", "--format", "json"]
    assert main(["score", str(tmp_path / "p.csv"), *options]) == 0
    assert json.loads(capsys.readouterr().out)["models"]["p"]["metrics"] == {"min_error": 1}


@pytest.mark.parametrize("base", [Kind, Mergeable])
def test_a_missing_method_fails_loudly(base):
    with pytest.raises(TypeError, match="abstract"):
        type("Unfinished", (base,), {"read": Closeness.read, "summarise": Closeness.summarise})()
