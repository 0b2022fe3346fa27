import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from tests.evaluation.cases import assert_same_reports
from tests.evaluation.test_spill import scored

FIXTURE = Path(__file__).with_name("format-1.fmev")
METRICS = ["roc_auc", "average_precision", "fbeta(beta=2)", "log_loss", "brier", "ece"]
Y = np.array(["ham", "spam", "spam", "ham", "spam", "ham"])
P, W = np.array([0.1, 0.8, 0.35, 0.35, 0.9, 0.6]), np.array([1, 2, 0.5, 1, 1, 3])
BY = {"land": ["se", "se", None, None, "de", "se"], "day": np.array(["2024-01-01"] * 6, "M8[D]")}
SUMS_FIXTURE = Path(__file__).with_name("format-1-sums.fmev")
SUMS = ["mse", "mae", "mape", "rmsle", "r2", "max_error", "pinball(alpha=0.9)", "poisson_deviance"]
SUMS += ["gamma_deviance", "tweedie_deviance(power=1.5)"]
CUBED = fm.row_metric("cubed", lambda y, p: (y - p) ** 3, higher_is_better=False)


def example():
    return fm.Evaluator(METRICS, threshold=0.4, pos_label="spam").update(Y, P, sample_weight=W, by=BY)


def test_files_of_format_1_open_and_take_more_rows():
    loaded = fm.Evaluator.load(FIXTURE)
    assert_same_reports(loaded.result(), example().result())
    assert loaded.confusion() == (3, 3, 0.5, 2)
    assert_same_reports(loaded.merge(example()).result(), example().merge(example()).result())
    assert_same_reports(fm.Evaluator.load(SUMS_FIXTURE).result(), fm.evaluate(W, P, SUMS))


def of_format_2():
    """What only format 2 holds: a user's metric, long text and date keys, scaled sums and kept scores."""
    by = {"text": ["x" * 100, "b"] * 3, "day": BY["day"]}
    return fm.Evaluator([CUBED, "rmse", "brier"], keep=["curves"]).update(
        [0, 0, 0, 1, 0, 1], P * 1e-200, by=by
    )


def test_files_of_format_2_open_and_take_more_rows():
    loaded = fm.Evaluator.load(FIXTURE.with_name("format-2.fmev"), metrics=[CUBED])
    assert_same_reports(loaded.result(), of_format_2().result())
    assert loaded.best_threshold() == of_format_2().best_threshold()
    assert_same_reports(loaded.merge(of_format_2()).result(), of_format_2().merge(of_format_2()).result())


def with_intervals():
    """Its stored rows hold fingerprints of text labels, and hashes of clusters."""
    row = np.arange(24)
    y, p = np.tile(Y, 4), np.where(row % 5 < 2, "spam", "ham")
    options = {
        "pos_label": "spam",
        "ci": 0.9,
        "weights_are": "importance",
        "n_resamples": 40,
        "keep": ["rows"],
    }
    return fm.Evaluator(["f1", "mcc"], **options).update(
        y, p, sample_weight=np.tile(W, 4), by=row // 12, cluster=[f"user {at % 10}" for at in row]
    )


def test_files_with_intervals_open_and_take_more_rows():
    loaded, fresh = fm.Evaluator.load(FIXTURE.with_name("format-2-intervals.fmev")), with_intervals()
    assert loaded.result().to_dict() == fresh.result().to_dict()
    assert fm.compare_evaluators({0: loaded, 1: fresh}, 0).differences[1]["f1"][:4] == (0, 0, 0, 1)
    assert loaded.merge(fresh).result().to_dict() == with_intervals().merge(fresh).result().to_dict()


def test_spilled_rows_are_saved(tmp_path):
    y, p = scored("plain")
    with fm.Evaluator("roc_auc", memory_limit="1MB") as evaluator:
        evaluator.update(y, p).save(tmp_path / "state")
    assert [path.name for path in tmp_path.iterdir()] == ["state"]
    assert fm.Evaluator.load(tmp_path / "state").result()["roc_auc"] == fm.roc_auc_score(y, p)


def test_an_empty_evaluator_round_trips(tmp_path):
    fm.Evaluator("recall", threshold=-np.inf, pos_label=0).save(tmp_path / "state")
    assert fm.Evaluator.load(tmp_path / "state").update([0], [-5.0]).result()["recall"] == 1


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    (tmp_path / "state").write_bytes(b"old")

    def fail(*args, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(OSError, match="No space.*state"):
        example().save(tmp_path / "state")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("state", b"old")]


def test_truncated_damaged_and_foreign_files_are_refused_by_name(tmp_path):
    data, path = FIXTURE.read_bytes(), tmp_path / "odd.bin"
    at = data.index(P.tobytes())
    np.savez(tmp_path / "other.npz", a=P)
    damaged = data[:at] + b"\1" + data[at + 1 :]
    for content in (b"", data[:100], data[:-1], damaged, b"y,p\n", (tmp_path / "other.npz").read_bytes()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="odd.bin is truncated, damaged or not a saved"):
            fm.Evaluator.load(path)


def test_a_newer_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "new", "w") as archive:
        archive.writestr("fastmetrics.json", json.dumps({"format": "fastmetrics-evaluator", "version": 3}))
    with pytest.raises(ValueError, match="new has format version 3"):
        fm.Evaluator.load(tmp_path / "new")


def test_pickles_of_the_first_release_open():
    saved = pickle.loads(FIXTURE.with_name("release-0.1.0.pickle").read_bytes())
    assert saved["names"] == {name: getattr(fm, name) for name in saved["names"]}
    assert saved["report"].to_dict()["metrics"] == {"recall": 0.5} and "recall" in repr(saved["report"])
    assert saved["comparison"]["f1"].p_value == 1
    assert [test.tolist() for _, test in saved["splitter"].split(P)] == [[0, 1, 2], [3, 4, 5]]
