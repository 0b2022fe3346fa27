"""The result of ``leaderboard``."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from fastmetrics._formulas.metrics import ByMetric, Metric
from fastmetrics._formulas.text import table
from fastmetrics._types import Array
from fastmetrics.evaluation._key_output import printed_key
from fastmetrics.evaluation._report import Groups, Report, add_columns
from fastmetrics.evaluation.intervals.comparison import Comparison

if TYPE_CHECKING:
    import pandas
    import polars

Name = TypeVar("Name", bound=Hashable)

SHOWN_MODELS = 20
_DIFFERENCE_COLUMNS = {
    "difference": "difference",
    "low": "difference_low",
    "high": "difference_high",
    "p_value": "p_value",
    "p_adjusted": "p_adjusted",
}


class Leaderboard(Mapping[Hashable, Report]):
    """A read-only mapping from each model's name to its ``Report``, in the order in which they were given.

    Parameters
    ----------
    reports : dict of Report
        By the model's name.
    metrics : list of Metric
        Those in the reports. The first one orders the tables.

    Attributes
    ----------
    baseline : hashable or None
        The model that the others are compared with. It is None without ``ci=`` and ``baseline=``.
    differences : dict of Comparison
        By name, each model minus the baseline, whose own differences are 0. It is empty without a baseline.

    Examples
    --------
    >>> board = fm.leaderboard([1, 2, 3], {"flat": [2, 2, 2], "steep": [1, 2, 4]}, "mae")
    >>> board.ranking(), round(board["flat"]["mae"], 3)
    (['steep', 'flat'], 0.667)
    """

    def __init__(self, reports: Mapping[Name, Report], metrics: Sequence[Metric]) -> None:
        self._reports: dict[Hashable, Report] = {name: report for name, report in reports.items()}
        self._directions = ByMetric({metric.key: metric.higher_is_better for metric in metrics})
        self._first_metric = metrics[0].key
        self.baseline: Hashable | None = None
        self.differences: dict[Hashable, Comparison] = {}

    def __getitem__(self, name: Hashable) -> Report:
        return self._reports[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._reports)

    def __len__(self) -> int:
        return len(self._reports)

    def ranking(self, metric: str | Metric | None = None) -> list[Hashable]:
        """List the models from best to worst.

        Parameters
        ----------
        metric : str or Metric, optional
            One of the board's, for which higher or lower is better. By default the first.

        Returns
        -------
        list
            The names. Equals keep their order, and those with NaN come last.
        """
        ranks = self.ranks(metric)
        return sorted(ranks, key=ranks.__getitem__)

    def ranks(self, metric: str | Metric | None = None) -> dict[Hashable, int]:
        """Give each model its rank, which is 1 more than the number of better models.

        Parameters
        ----------
        metric : str or Metric, optional
            As for ``ranking``.

        Returns
        -------
        dict of int
            By name. Equals share a rank, and so do all those with NaN, after the others.
        """
        key = self._first_metric if metric is None else str(metric)
        higher_is_better = self._directions[key]
        if higher_is_better is None:
            raise no_direction(key)
        values = np.array([report[key] for report in self.values()])
        losses = -values if higher_is_better else values
        return dict(zip(self, (np.sort(losses).searchsorted(losses) + 1).tolist()))

    def to_pandas(self) -> pandas.DataFrame:
        """Make a table with a row for each model, best first.

        Returns
        -------
        pandas.DataFrame
            With "model", "rank" by the first metric (unless that cannot rank), and each metric. ``ci=`` adds
            ``<metric>_low`` and ``_high``. A baseline adds ``_difference``, and with ``ci=`` also
            ``_difference_low``, ``_difference_high``, ``_p_value`` and ``_p_adjusted``.
        """
        return self._table().to_pandas().infer_objects()

    def to_polars(self) -> polars.DataFrame:
        """Make the table of ``to_pandas`` for Polars.

        Returns
        -------
        polars.DataFrame
            Names that Polars cannot hold become text.
        """
        return self._table().to_polars()

    def _table(self) -> Groups:
        can_rank = self._directions[self._first_metric] is not None
        names = self.ranking() if can_rank else list(self)
        columns: dict[str, Array] = {"model": np.fromiter(names, object)}
        if can_rank:
            columns["rank"] = np.sort(list(self.ranks().values()))
        for key in self._directions:
            add_columns(columns, self._columns_of(key, names))
        return Groups(columns, ("model",))

    def _columns_of(self, key: str, names: list[Hashable]) -> dict[str, Array]:
        reports = [self[name] for name in names]
        columns = {key: np.array([report[key] for report in reports])}
        if key in reports[0].intervals:
            ends = np.array([report.intervals[key] for report in reports])
            columns[f"{key}_low"], columns[f"{key}_high"] = ends.T
        if self.differences:
            results = [self.differences[name][key] for name in names]
            for field in ["difference"] if reports[0].ci is None else _DIFFERENCE_COLUMNS:
                values = [getattr(found, field) for found in results]
                columns[f"{key}_{_DIFFERENCE_COLUMNS[field]}"] = np.array(values)
        return columns

    def __repr__(self) -> str:
        can_rank = self._directions[self._first_metric] is not None
        names = (self.ranking() if can_rank else list(self))[:SHOWN_MODELS]
        header = ["model", *self._directions]
        rows = [[printed_key(name), *(_cell(self[name], key) for key in self._directions)] for name in names]
        if self.differences:
            header += [f"{self._first_metric} minus {printed_key(self.baseline)}", "adjusted p"]
            for row, name in zip(rows, names):
                found = self.differences[name][self._first_metric]
                row += [
                    f"{found.difference:+.3g}",
                    "" if math.isnan(found.p_adjusted) else f"{found.p_adjusted:.2g}",
                ]
        lines = table([header, *rows])
        if len(self) > SHOWN_MODELS:
            lines.append(f"... and {len(self) - SHOWN_MODELS:,} more models")
        return "\n".join(lines)


def _cell(report: Report, key: str) -> str:
    if key not in report.intervals:
        return f"{report[key]:.6g}"
    low, high = report.intervals[key]
    return f"{report[key]:.6g} ({low:.4g} to {high:.4g})"


def no_direction(key: str) -> ValueError:
    return ValueError(f"Models cannot be ranked by {key}, for which neither higher nor lower is better.")
