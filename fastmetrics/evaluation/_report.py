"""The result of an evaluation."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics._formulas.arithmetic import weighted_mean
from fastmetrics._formulas.metrics import ByMetric, Metric
from fastmetrics._formulas.text import table
from fastmetrics._summaries.kind import Json
from fastmetrics._types import Array
from fastmetrics.evaluation._key_output import for_pandas, for_polars, json_keys, printed_key

if TYPE_CHECKING:
    import pandas
    import polars

SHOWN_GROUPS = 10


class Groups(ByMetric[Array]):
    """A table with a row for each group: a dictionary of columns, with the keys, ``"rows"``, and each metric.

    Parameters
    ----------
    columns : dict of str to ndarray, optional
        The columns by name.
    key_names : tuple of str, optional
        Which of them are keys.
    reasons : dict of str to dict of int to str, optional
        With intervals: by metric, and then by a group's place in the table, why its interval is NaN.

    Examples
    --------
    >>> groups = fm.evaluate([1, 2, 3], [1, 4, 3], ["mae"], by={"shop": ["a", "a", "b"]}).groups
    >>> groups["shop"].tolist(), groups["rows"].tolist(), groups["mae"].tolist()
    (['a', 'b'], [2, 1], [1.0, 0.0])
    """

    reasons: Mapping[str, dict[int, str]] = MappingProxyType({})  # For tables that 0.1.0 pickled.

    def __init__(
        self,
        columns: Mapping[str, Array] | None = None,
        key_names: tuple[str, ...] = (),
        reasons: Mapping[str, dict[int, str]] | None = None,
    ) -> None:
        super().__init__(columns or {})
        self.key_names = key_names
        self.reasons = ByMetric(reasons or {})

    def to_dict(self) -> dict[str, Json]:
        """Convert the table to plain data that JSON can hold.

        Returns
        -------
        dict of list
            The columns, with None for NaN and infinity, and dates as text.
        """
        return {
            name: json_keys(column) if name in self.key_names else _plain(column.tolist())
            for name, column in self.items()
        }

    def reasons_as_lists(self) -> dict[str, list[str | None]]:
        """Lay ``reasons`` out as columns of the table.

        Returns
        -------
        dict of list
            By metric, each group's reason or None.
        """
        return {key: list(map(found.get, range(len(self["rows"])))) for key, found in self.reasons.items()}

    def to_pandas(self) -> pandas.DataFrame:
        """Convert the table for pandas.

        Returns
        -------
        pandas.DataFrame
            With the keys as ordinary columns.
        """
        import pandas

        return pandas.DataFrame({name: for_pandas(column) for name, column in self.items()})

    def to_polars(self) -> polars.DataFrame:
        """Convert the table for Polars.

        Returns
        -------
        polars.DataFrame
            Keys that Polars cannot hold become text.
        """
        import polars

        return polars.DataFrame({name: for_polars(column) for name, column in self.items()})

    def __repr__(self) -> str:
        if not self:
            return "no groups"
        cells = [
            list(map(printed_key if name in self.key_names else _text, column[:SHOWN_GROUPS]))
            for name, column in self.items()
        ]
        lines = table([list(self), *zip(*cells)])
        hidden = len(self["rows"]) - SHOWN_GROUPS
        if hidden > 0:
            lines.append(f"... and {hidden:,} more groups")
        return "\n".join(lines)


class Report(Mapping[str, float]):
    """A read-only mapping from each metric's key to its value, which is NaN where it is undefined.

    Parameters
    ----------
    values : dict of str to float
        The values by key. A ``Metric`` finds its own too, and so does a bare name that only one key has.
    rows : int
        The number of rows.
    reasons : dict of str to str
        By metric: why its value or interval is undefined, or which classes an average lacks.
    groups : Groups, optional
        The table of groups, with ``by=``.
    queries : Groups, optional
        The table of queries, with metrics such as ``"ndcg"``.

    Attributes
    ----------
    ci : float or None
        The level of the intervals.
    intervals : dict of str to (float, float)
        With ``ci=``, each metric's low and high end.
    methods : dict of str to str
        With ``ci=``, the method behind each interval.

    Examples
    --------
    >>> report = fm.evaluate([0, 0], [0.2, 0.4], ["roc_auc", "accuracy"])
    >>> report["accuracy"], report["roc_auc"], report.rows
    (1.0, nan, 2)
    >>> report.reasons["roc_auc"]
    'the truth has only one class...'
    """

    _queries: Groups | None = None  # A report that 0.1.0 pickled has no such attribute.

    def __init__(
        self,
        values: Mapping[str, float],
        rows: int,
        reasons: Mapping[str, str],
        groups: Groups | None = None,
        queries: Groups | None = None,
    ) -> None:
        self._values = ByMetric(values)
        self._groups, self._queries = groups, queries
        self.rows = rows
        self.reasons: ByMetric[str] = ByMetric(reasons)
        self.ci: float | None = None
        self.intervals: ByMetric[tuple[float, float]] = ByMetric()
        self.methods: ByMetric[str] = ByMetric()

    def __getitem__(self, metric: str | Metric) -> float:
        return self._values[str(metric)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    @property
    def groups(self) -> Groups:
        """The table of groups, sorted by key with missing keys last. It is empty without ``by=``."""
        return Groups() if self._groups is None else self._groups

    @property
    def queries(self) -> Groups:
        """The table of queries, sorted by key, with NaN where a metric such as ``"ndcg"`` leaves one out."""
        return Groups() if self._queries is None else self._queries

    def query_counts(self, metric: str | Metric) -> tuple[int, int]:
        """Count the queries behind a metric such as ``"ndcg"``.

        Parameters
        ----------
        metric : str or Metric
            One of this report's metrics of queries.

        Returns
        -------
        tuple of (int, int)
            How many queries its mean uses, and how many it leaves out because it is undefined for them.
        """
        if self._queries is None:
            raise ValueError("This report has no metric of queries, such as 'ndcg'.")
        return _used_and_skipped(self._queries[str(metric)])

    def _of_queries(self) -> list[str]:
        return [key for key in self if key in self.queries]

    def group_mean(self, metric: str | Metric, *, weighted: bool = False) -> float:
        """Average a metric over the groups where it is defined.

        Parameters
        ----------
        metric : str or Metric
            One of this report's.
        weighted : bool, default False
            Whether each group counts by its number of rows.

        Returns
        -------
        float
            NaN if the metric is defined in no group.
        """
        values = self._by_group(metric)
        shares = self.groups["rows"] if weighted else 1
        return float(weighted_mean(values, np.where(np.isnan(values), 0, shares)))

    def group_counts(self, metric: str | Metric) -> tuple[int, int]:
        """Count the groups behind ``group_mean``.

        Parameters
        ----------
        metric : str or Metric
            One of this report's.

        Returns
        -------
        tuple of (int, int)
            How many groups the mean uses, and how many it skips.
        """
        return _used_and_skipped(self._by_group(metric))

    def _by_group(self, metric: str | Metric) -> Array:
        if self._groups is None:
            raise ValueError("This report has no groups: pass by= to get them.")
        return self._groups[str(metric)]

    def to_dict(self) -> dict[str, Json]:
        """Convert everything to plain data that JSON can hold.

        Returns
        -------
        dict
            With the values under "metrics", None for NaN and infinity, and dates as text.
        """
        data: dict[str, Json] = {
            "rows": self.rows,
            "metrics": dict(zip(self, _plain(self.values()))),
            "reasons": dict(self.reasons),
        }
        if self.ci is not None:
            intervals = {key: _plain(interval) for key, interval in self.intervals.items()}
            data.update(ci=self.ci, intervals=intervals, methods=dict(self.methods))
        if self._queries is not None:
            data["queries"] = len(self._queries["rows"])
            data["query_counts"] = {
                key: dict(zip(("used", "skipped"), self.query_counts(key))) for key in self._of_queries()
            }
        if self._groups is not None:
            data["groups"] = self._groups.to_dict()
            if self.ci is not None:
                data["group_reasons"] = self._groups.reasons_as_lists()
            data["group_means"] = {key: self._described_mean(key) for key in self}
        return data

    def _described_mean(self, key: str) -> dict[str, float | None]:
        (mean,), (used, skipped) = _plain([self.group_mean(key)]), self.group_counts(key)
        return {"mean": mean, "used": used, "skipped": skipped}

    def __repr__(self) -> str:
        header = ["metric", "value"]
        if self.ci is not None:
            header += [f"{self.ci * 100:g}% interval", "method"]
        if self._queries is not None:
            header += ["queries used", "left out"]
        if self._groups is not None:
            header += ["group mean", "groups used", "skipped"]
        lines = table([header, *map(self._cells, self)])
        in_queries = "" if self._queries is None else f", {len(self._queries['rows']):,} queries"
        lines += [
            f"{self.rows:,} rows{in_queries}",
            *(f"{key}: {reason}" for key, reason in self.reasons.items()),
        ]
        if self._groups is not None:
            lines += ["", repr(self._groups)]
        return "\n".join(lines)

    def _cells(self, key: str) -> list[str]:
        """One metric's line of the printed table."""
        cells = [key, _text(self[key])]
        if key in self.intervals:
            low, high = self.intervals[key]
            cells += [f"{_text(low)} to {_text(high)}", self.methods[key]]
        elif self.ci is not None:
            cells += ["", ""]
        if self._queries is not None:
            cells += map(_text, self.query_counts(key)) if key in self._queries else ["", ""]
        if self._groups is not None:
            cells += [_text(self.group_mean(key)), *map(_text, self.group_counts(key))]
        return cells


def add_columns(columns: dict[str, Array], added: Mapping[str, Array]) -> None:
    if taken := added.keys() & columns.keys():
        raise ValueError(
            f"A metric and another column of the table are both named {min(taken)!r}: rename it."
        )
    columns.update(added)


def plain_number(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _used_and_skipped(values: Array) -> tuple[int, int]:
    skipped = int(np.isnan(values).sum())
    return len(values) - skipped, skipped


def _plain(numbers: Iterable[float]) -> list[float | None]:
    return list(map(plain_number, numbers))


def _text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else f"{value:,}"
