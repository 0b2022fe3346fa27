"""Hosts that differ from the usual one: Numba switched off, a CPU quota, a default integer of 32 bits."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._kernels import cores

RESULTS = """
import numpy as np
import fastmetrics as fm

p = np.random.default_rng(0).random(200)
y = (np.random.default_rng(1).random(200) < p).astype(np.int64)
report = fm.evaluate(y, p, ["roc_auc", "log_loss", "f1"], ci=0.9, n_resamples=50)
_, test = next(fm.StratifiedKFold(5, shuffle=True, random_state=0).split(p, y))
results = [dict(report), dict(report.intervals), test.tolist(), fm.fold_ids(20, 3).tolist()]
"""
NEW_KERNEL = """
import sys
import numba
from fastmetrics._kernels.compile import kernel

def total(values: "In") -> float:  # No cache has it, and Numba compiles its own max and reshape on the way.
    return max(values.reshape(-1)[0], abs(values[1]))

numba.config.CACHE_DIR = sys.argv[1]
assert kernel(total)(np.array([1.0, -2.0])) == 2
assert numba.njit(total) is total  # The user's own functions stay uncompiled.
print(results)
"""


def test_numba_switched_off_changes_no_result(tmp_path):
    expected = {}
    exec(RESULTS, expected)
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(Path(fm.__file__).parents[1])}
    command = [sys.executable, "-W", "error", "-c", RESULTS + NEW_KERNEL, tmp_path]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.stderr, done.stdout.strip()) == ("", str(expected["results"]))


def version_1(quota, group=""):
    return {f"cpu{group}/cpu.cfs_quota_us": quota, f"cpu{group}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("", {}, 8),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/jobs/a", {"jobs/a/cpu.max": "400000 100000", "jobs/cpu.max": "200000 100000"}, 2),
        ("3:cpu,cpuacct:/", version_1("-1"), 8),
        ("3:cpu,cpuacct:/docker/abc", version_1("50000"), 1),
        ("3:cpu,cpuacct:/jobs/a", version_1("-1") | version_1("300000", "/jobs/a"), 3),
        ("3:cpu:/\n2:memory:/other", version_1("100000", "/other"), 8),
        ("3:cpu:/", version_1("6400000"), 8),
    ],
)
def test_the_thread_count_honours_a_cpu_quota(tmp_path, monkeypatch, membership, files, expected):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "CGROUPS", str(tmp_path))
    monkeypatch.setattr(cores, "MEMBERSHIPS", str(tmp_path / "membership"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert cores.default_threads() == expected


def test_a_default_integer_of_32_bits_overflows_nowhere(monkeypatch):
    """NumPy 1 on Windows counts in int32 unless it is given a dtype."""
    labels = np.array([0, 1, 2, 2], np.int64) + (2**31 - 2)

    def results():
        return (
            list(fm.classification_report(labels, labels, output_dict=True)),
            fm.evaluate(labels, labels, "mae", by=labels).groups["group"].tolist(),
            fm.top_k_accuracy_score(labels, np.eye(3)[[0, 1, 2, 2]], k=1, labels=labels[:3]),
            next(fm.LeaveOneOut().split(labels))[0].dtype,
        )

    expected, arange = results(), np.arange

    def narrow_arange(*args, **options):
        values = arange(*args, **options)
        return values.astype(np.int32) if not options and all(type(a) is int for a in args) else values

    monkeypatch.setattr(np, "arange", narrow_arange)
    assert results() == expected
