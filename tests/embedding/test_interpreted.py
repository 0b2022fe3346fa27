"""A kernel that may run as plain Python gives the bits that its machine code gives."""

import contextlib
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._kernels import codes, compile, counts, curves, keys, trie
from fastmetrics._summaries.ranks import records

pytestmark = [
    pytest.mark.skipif(np.__version__.startswith("1."), reason="kernels are always compiled with NumPy 1"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

KERNELS = [
    (codes, "span"),
    (codes, "first_two"),
    (counts, "count_binary"),
    (counts, "margins_of"),
    (keys, "pack"),
    (keys, "to_keys"),
    (trie, "build"),
    (curves, "tally"),
    (records, "_measure_pairs"),
]
ROWS = 300


def copies(args):
    return tuple(arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args)


def contents(args):
    return [arg.tobytes() for arg in args if isinstance(arg, np.ndarray)]


@pytest.fixture(autouse=True)
def interpreting(monkeypatch):
    monkeypatch.setattr(compile, "_interpreted_size", 4096)  # Another test may have called warmup().


@pytest.fixture
def compared(monkeypatch):
    """Run each call of those kernels both ways. The set holds the names of those that were compared."""
    names = set()

    def both_ways(name, kernel):
        def call(*args):
            if not compile._can_interpret(kernel.__wrapped__, args):
                return kernel(*args)
            kernel(*copies(args))  # After its first call, a kernel is sure to be compiled.
            in_python = copies(args)
            expected = compile._interpret(kernel.__wrapped__, in_python)
            result = kernel(*args)
            assert repr(result) == repr(expected), name
            assert contents(args) == contents(in_python), name
            names.add(name)
            return result

        return call

    for module, name in KERNELS:
        monkeypatch.setattr(module, name, both_ways(name, getattr(module, name)))
    return names


def test_every_such_kernel_is_listed():
    sources = [path.read_text("utf-8") for path in Path(compile.__file__).parent.glob("*.py")]
    assert sum(source.count("\n@interpretable") for source in sources) == len(KERNELS)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i4", "i8"])
def test_labels(compared, dtype):
    random = np.random.default_rng(0)
    extremes = [0, 1] if dtype == "?" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    for labels in ([0, 1], [1], [0, 1, 2], [-1, 1], extremes):
        y, p = random.choice(labels, (2, ROWS)).astype(dtype)
        fm.f1_score(y, p, average="macro")
        fm.f1_score(y, p, average="macro", sample_weight=random.random(ROWS))
        fm.evaluate(y, p, "accuracy", by=np.arange(ROWS) % 7)
        with contextlib.suppress(ValueError):  # A third class.
            fm.roc_auc_score(y, random.random(ROWS))
    assert compared >= {"first_two", "count_binary", "margins_of"} | (set() if dtype == "?" else {"span"})


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u8"])
def test_scores(compared, dtype):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, ROWS)
    limits = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    extremes = np.array([limits.min, limits.max, 0.0, -0.0, 1], object).astype(dtype)
    for scores in (random.random(ROWS) * 50, random.integers(-9, 9, ROWS), random.choice(extremes, ROWS)):
        scores = scores.astype(dtype)
        fm.roc_auc_score(y, scores)
        fm.evaluate(y == 1, scores, "roc_auc", by=np.arange(ROWS) % 7)
        fm.roc_auc_score(np.tile(y, 500), np.tile(scores, 500))  # So many rows are cut into score ranges.
    assert compared >= {"pack", "tally", "_measure_pairs", "to_keys", "build"}


def test_weighted_and_bad_scores(compared):
    random = np.random.default_rng(0)
    y, scores = random.integers(0, 2, ROWS), random.random(ROWS)
    for weights in (random.random(ROWS), random.integers(0, 9, ROWS), random.integers(0, 2**40, ROWS)):
        fm.roc_auc_score(y, scores, sample_weight=weights)
    for bad in (np.nan, -np.inf):
        with pytest.raises(ValueError, match="y_score"):
            fm.roc_auc_score(y, np.append(scores[1:], bad))
    assert compared >= {"pack", "_measure_pairs"}


def test_only_the_first_small_call_is_left_uncompiled(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    span = compile.kernel(codes.span.__wrapped__)
    for files in (0, 1):
        assert span(np.arange(5)) == (0, 4)
        assert len(list(tmp_path.rglob("*.nbc"))) == files
