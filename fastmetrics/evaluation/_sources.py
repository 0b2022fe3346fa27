"""The two columns behind each kind of summary, and how they become it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column, cut
from fastmetrics._inputs.labels import Labels
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.contests import Block, Pairing, blocks, contest_sums
from fastmetrics._summaries.counts import Counts, count
from fastmetrics._summaries.indicators import count_dense
from fastmetrics._summaries.median import median_errors
from fastmetrics._summaries.ranked import Wanted
from fastmetrics._summaries.scores import as_scores
from fastmetrics._summaries.slots import Check
from fastmetrics._summaries.sums import Sum, is_spoiled


class Source:
    """A truth ``y`` and a prediction ``p`` in the form that one summary reads."""

    def __init__(self, y: Any, p: Any, check: Check) -> None:
        self.y, self.p, self.check = y, p, check

    def summary(self, w: Column | None, bounds: Array | None) -> Any:
        raise NotImplementedError

    def moved(self, move: Callable[[Column], Array]) -> Source:
        """The same source over reordered or selected rows."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, y=move(self.y), p=move(self.p))
        return other


class SumSource(Source):
    def __init__(self, kind: Sum, y: Column, p: Column, check: Check, raw: bool = False) -> None:
        """With ``raw``, the columns are arrays of any dtype and layout."""
        self.y, self.p, self.check, self.kind = y, p, check, kind
        self._of: Callable[..., Array] = kind.of_numbers if raw else kind.of

    def summary(self, w: Column | None, bounds: Array | None) -> Array:
        state = self._of(self.y, self.p, w, bounds)
        if is_spoiled(state):
            self.check()
        return state


def sums_together(sources: list[SumSource], w: Column | None) -> list[Array]:
    """Several sums over the same rows, a chunk at a time so that memory is read once."""

    def states(start: int, stop: int) -> list[Array]:
        weights = cut(w, start, stop)
        return [source.moved(lambda column: column[start:stop]).summary(weights, None) for source in sources]

    with np.errstate(all="ignore"):
        parts = zip(*run_chunks(states, len(sources[0].y), CHUNK))
        return [reduce(source.kind.merge, own) for source, own in zip(sources, parts)]


class CountSource(Source):
    def __init__(self, truth: Labels, pred: Labels, check: Check, square: float) -> None:
        self.y, self.p, self.check = truth.codes, pred.codes, check
        self._coding, self.square = (truth, pred), square

    def labels(self) -> list[Labels]:
        return [
            Labels(of.argument, codes, of.dtype, of.names)
            for of, codes in zip(self._coding, (self.y, self.p))
        ]

    def up_to(self, classes: int) -> CountSource:
        """This source, with a whole matrix for at least so many classes."""
        return CountSource(*self._coding, self.check, max(self.square, classes))

    def summary(self, w: Column | None, bounds: Array | None) -> Counts:
        truth, pred = self.labels()
        return count(truth, pred, w, self.check, bounds, self.square)


class FlagSource(CountSource):
    """Counts of flags that come from a threshold, where any value but 0 and 1 marks a bad row."""

    def __init__(self, y: Column, p: Column, check: Check) -> None:
        super().__init__(Labels("y_true", y, np.dtype(int)), Labels("y_pred", p, np.dtype(int)), check, 2)

    def summary(self, w: Column | None, bounds: Array | None) -> Counts:
        counts = super().summary(w, bounds)
        if counts.classes[0] < 0 or counts.classes[-1] > 1:
            self.check()
        return counts


class IndicatorSource(Source):
    def summary(self, w: Column | None, bounds: Array | None) -> Counts:
        return count_dense(self.y, self.p, w, self.check, bounds)[0]


class MedianSource(Source):
    def summary(self, w: Column | None, bounds: Array | None) -> Array:
        return median_errors(self.y, self.p, w, self.check, bounds)


class RankSource(Source):
    def __init__(self, y: Column, p: Array, check: Check, pairing: Pairing, wanted: Wanted) -> None:
        self.y, self.p, self.check, self.pairing, self.wanted = y, p, check, pairing, wanted

    def blocks(self) -> Iterator[Block]:
        return (
            iter([Block(self.y, as_scores(self.p))])
            if self.p.ndim == 1
            else blocks(self.y, self.p, self.pairing)
        )

    def summary(self, w: Column | None, bounds: Array | None) -> Array:
        return contest_sums(self.blocks(), w, self.check, self.wanted, bounds)
