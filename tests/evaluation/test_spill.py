import errno
import gc
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._summaries.ranks import stored
from fastmetrics._summaries.ranks.ranges import single_score
from fastmetrics._summaries.ranks.records import NO_EXTRAS, join
from tests.evaluation.cases import assert_same_reports
from tests.evaluation.test_evaluator import feed
from tests.metrics import sample, sample_weights

ROWS = 500_000
METRICS = ["roc_auc", "average_precision", "roc_auc(max_fpr=0.2)"]
CUTS = [0, 10, 20, *range(50_000, ROWS + 1, 50_000)]
SHAPES = {
    "plain": lambda s: s,
    "float32": lambda s: s.astype(np.float32),
    "sorted": np.sort,
    "drifting": lambda s: s + np.linspace(-50, 50, len(s)),
    "mostly one score": lambda s: np.where(np.arange(len(s)) % 10, 0.25, s),
    "few scores": lambda s: np.round(s).astype(np.int64),
    "constant": np.zeros_like,
}
on_linux = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc to see nameless files")


def scored(shape, rows=ROWS):
    rng = np.random.default_rng(0)
    y = rng.random(rows) < 0.3
    return y, SHAPES[shape](y + rng.normal(size=rows))


def open_files(folder):
    links = [path for path in Path("/proc/self/fd").iterdir() if path.exists()]
    return [path for path in links if os.readlink(path).startswith(str(folder))]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_spilled_rows_give_the_one_shot_results(shape, weighted):
    y, p = scored(shape)
    w = sample_weights(ROWS) if weighted else None
    evaluator = feed(fm.Evaluator(METRICS, memory_limit="1MB"), CUTS, y, p, w)
    expected = fm.evaluate(y, p, METRICS, sample_weight=w)
    assert_same_reports(evaluator.result(), expected)
    assert weighted or evaluator.result()["roc_auc"] == expected["roc_auc"]
    assert evaluator.best_threshold(maximize="mcc" if shape != "constant" else "f1") == fm.best_threshold(
        y, p, maximize="mcc" if shape != "constant" else "f1", sample_weight=w
    )
    whole = fm.roc_curve(y, p, sample_weight=w, drop_intermediate=False)
    np.testing.assert_array_equal(evaluator.curve("roc", max_points=None), whole)

    fpr, tpr, thresholds = evaluator.curve("roc", max_points=300)
    assert len(fpr) <= 300
    at = np.searchsorted(-whole[2], -thresholds)
    np.testing.assert_array_equal([fpr, tpr], [whole[0][at], whole[1][at]])
    assert (fpr[0], tpr[0], fpr[-1], tpr[-1]) == (0, 0, 1, 1)
    assert abs(fm.auc(fpr, tpr) - expected["roc_auc"]) < 1e-4


def test_small_curves_are_whole():
    y, p = sample("scores", 200)
    evaluator = fm.Evaluator("roc_auc").update(y, p)
    for kind, function in (("pr", fm.precision_recall_curve), ("det", fm.det_curve)):
        for got, expected in zip(evaluator.curve(kind), function(y, p), strict=True):
            np.testing.assert_array_equal(got, expected)


def test_spilled_groups_and_classes():
    rng = np.random.default_rng(0)
    y, p = scored("mostly one score")
    by = np.where(rng.random(ROWS) < 0.5, rng.integers(0, 2, ROWS) * 700, rng.integers(0, 5000, ROWS))
    evaluator = feed(fm.Evaluator(METRICS, memory_limit="1MB"), CUTS, y, p, by=by)
    assert_same_reports(evaluator.result(), fm.evaluate(y, p, METRICS, by=by))
    y, p = sample("class_probabilities", 100_000)
    metrics, by = ["roc_auc", "roc_auc(multi_class='ovo')"], by[:100_000] % 3
    evaluator = feed(
        fm.Evaluator(metrics, labels=range(4), memory_limit="1MB"), [0, 30_000, 100_000], y, p, by=by
    )
    assert_same_reports(evaluator.result(), fm.evaluate(y, p, metrics, by=by))


@pytest.mark.parametrize("shape", ["plain", "sorted", "drifting", "mostly one score"])
def test_memory_stays_within_the_limit(shape):
    y, p = scored(shape, 6_000_000)
    cuts = range(0, len(y) + 1, 100_000)
    feed(fm.Evaluator(METRICS, memory_limit="1MB"), cuts[:5], y, p).result()  # Compiles.
    threads = fm.get_num_threads()
    fm.set_num_threads(2)
    tracemalloc.start()
    try:
        feed(fm.Evaluator(METRICS, memory_limit="24MB"), cuts, y, p).result()
        assert tracemalloc.get_traced_memory()[1] < 24e6
    finally:
        tracemalloc.stop()
        fm.set_num_threads(threads)


@on_linux
def test_spill_files_are_private_and_go_with_their_last_evaluator(tmp_path):
    y, p = scored("plain")
    first, second = (fm.Evaluator("roc_auc", memory_limit="1MB", spill_dir=tmp_path) for _ in range(2))
    feed(first, CUTS, y, p).result()
    assert [path.stat().st_mode & 0o077 for path in open_files(tmp_path)] == [0]
    assert not list(tmp_path.iterdir())
    second.merge(first)
    first.close()
    assert second.result()["roc_auc"] == fm.roc_auc_score(y, p)
    del second
    gc.collect()
    assert not open_files(tmp_path)


def test_a_full_disk_refuses_the_batch_and_keeps_the_earlier_rows(tmp_path):
    resource = pytest.importorskip("resource")
    y, p = scored("plain")
    evaluator = feed(
        fm.Evaluator(["roc_auc", "mse"], memory_limit="1MB", spill_dir=tmp_path), CUTS[:-2], y, p
    )
    expected, limits = evaluator.result(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"Cannot spill scores to {tmp_path}") as caught:
            evaluator.update(y, p)
        assert caught.value.errno == errno.EFBIG
        assert_same_reports(evaluator.result(), expected)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert feed(evaluator, CUTS[-3:], y, p).result()["roc_auc"] == fm.roc_auc_score(y, p)


def test_a_group_of_a_batch_that_could_not_spill_is_not_reported(monkeypatch):
    y, p = scored("plain")
    evaluator = fm.Evaluator(["roc_auc", "mse"], memory_limit="1MB").update(
        y[:99], p[:99], by=np.ones(99, int)
    )
    expected = evaluator.result()

    def full(self, rows):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(stored.SpillFile, "write", full)
    with pytest.raises(OSError):
        evaluator.update(y, p, by=np.arange(ROWS) % 50)
    assert_same_reports(evaluator.result(), expected)
    assert_same_reports(fm.Evaluator(["roc_auc", "mse"]).merge(evaluator).result(), expected)


def test_the_rank_sum_is_exact_past_63_bits():
    sizes = [(10**10 + 1, 3), (7 * 10**9 + 7, 9 * 10**9 + 1), (5, 10**10 + 3)]
    records = np.concatenate([NO_EXTRAS.measure(single_score(0, np.dtype("u8"), *size)) for size in sizes])
    twice_wrong = sum(p * (n + 2 * sum(above for _, above in sizes[:i])) for i, (p, n) in enumerate(sizes))
    twice_all = 2 * sum(p for p, _ in sizes) * sum(n for _, n in sizes)
    assert join(records, weighted=False)[2:4].tolist() == [float(twice_all - twice_wrong), float(twice_wrong)]


@on_linux
def test_small_batches_spill_also_when_they_are_polled(tmp_path):
    y, p = scored("plain")
    evaluator = fm.Evaluator("roc_auc", threshold=0, memory_limit="1MB", spill_dir=tmp_path)
    for start in range(0, ROWS, 4000):
        evaluator.update(y[start : start + 4000], p[start : start + 4000]).confusion()
    assert open_files(tmp_path)


def test_a_wider_last_batch_does_not_widen_all_rows_in_memory():
    y, p = scored("float32", 1_500_000)
    evaluator = fm.Evaluator("roc_auc", memory_limit="20MB").update(y, p)
    evaluator.update(y[:9], p[:9].astype(float), sample_weight=np.zeros(9))
    assert evaluator.result()["roc_auc"] == pytest.approx(fm.roc_auc_score(y, p), rel=1e-13)
    assert sum(chunk.nbytes for chunk in evaluator._totals().of_kind["ranks:ovr"].store.chunks()) < 8e6
