"""Seeded inputs, plain and awkward."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._types import Array

Pair = tuple[Any, Any]


def scores(rows: int) -> Pair:
    """Uniform float64 probabilities, and int64 labels drawn from them."""
    rng = np.random.default_rng(0)
    p = rng.random(rows)
    return (rng.random(rows) < p).astype(np.int64), p


def keys(rows: int, distinct: int) -> Any:
    return np.random.default_rng(1).integers(distinct, size=rows)


def _rare_positives(y: Any, p: Any) -> Pair:
    return (np.arange(len(y)) % 1000 == 0).astype(y.dtype), p


def _outliers(y: Any, p: Any) -> Pair:
    p = p.copy()
    p[:6] = 1e9, -1e9, 1e30, -1e30, 1e100, -1e100
    return y, p


def _in_order(y: Any, p: Any, step: int) -> Pair:
    order = np.argsort(p)[::step]
    return y[order], p[order]


def _sawtooth(y: Array, p: Array, period: float) -> Pair:
    """A whole period repeats the same scores. Array other makes new ones."""
    return y, (np.arange(len(p)) % period + 0.5) / (period + 1)


PROBABILITIES: dict[str, Callable[[Any, Any], Pair]] = {
    "heavy-ties": lambda y, p: (y, p.round(2)),
    "constant": lambda y, p: (y, np.full_like(p, 0.5)),
    "mostly-one-score": lambda y, p: (y, np.where(p < 0.9, 0.25, p)),
    "rare-positives": _rare_positives,
    "near-0": lambda y, p: (y, p**20),
    "near-1": lambda y, p: (y, 1 - p**20),
    "two-narrow-peaks": lambda y, p: (y, np.where(p < 0.5, 0.1, 0.9) + p * 1e-9),
    "sorted": lambda y, p: _in_order(y, p, 1),
    "reversed": lambda y, p: _in_order(y, p, -1),
}
"""Ways to reshape (labels, probabilities) that leave probabilities."""
SCORES: dict[str, Callable[[Any, Any], Pair]] = {
    **PROBABILITIES,
    "logits": lambda y, p: (y, np.log(p / (1 - p))),
    "outliers": _outliers,
    "sawtooth-1000": partial(_sawtooth, period=1000),
    "sawtooth-4096": partial(_sawtooth, period=4096),
    "sawtooth-65536": partial(_sawtooth, period=65536),
    "sawtooth-untied": partial(_sawtooth, period=100 * np.pi),
    "sine": lambda y, p: (y, np.sin(np.arange(len(p)) / 50)),
    "interleaved-runs": lambda y, p: (y, np.arange(len(p)) % 256 + np.arange(len(p)) / len(p)),
}
