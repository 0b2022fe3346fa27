"""Two models' differences, over all rows and in each group."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fastmetrics._formulas.metrics import ByMetric, Metric
from fastmetrics._inputs.groups import Key
from fastmetrics._summaries.kind import Json
from fastmetrics._types import Array
from fastmetrics.evaluation._assembly import keyed_table
from fastmetrics.evaluation._models import ModelSamples
from fastmetrics.evaluation._report import Groups, add_columns, plain_number
from fastmetrics.evaluation.intervals.paired import Difference, differences


class Comparison(ByMetric[Difference]):
    """The result of ``compare``: a dictionary from each metric's key to its ``Difference``.

    Parameters
    ----------
    differences : dict of str to Difference, optional
        Those over all rows.
    groups : Groups, optional
        With ``by=``, a row for each group. It has the keys, ``"rows"``, and for each metric its difference,
        ``<metric>_low``, ``<metric>_high`` and ``<metric>_p_value``. Otherwise it is empty.

    Examples
    --------
    >>> found = fm.compare([1, 2, 3, 4], [1, 2, 3, 6], [2, 3, 3, 4], "mae", by=["a", "a", "b", "b"])
    >>> found["mae"].difference, found.groups["mae"].tolist()
    (0.0, [-1.0, 1.0])
    """

    def __init__(
        self, differences: Mapping[str, Difference] | None = None, groups: Groups | None = None
    ) -> None:
        super().__init__(differences or {})
        self.groups = Groups() if groups is None else groups

    def to_dict(self) -> dict[str, Json]:
        """Convert everything to plain data that JSON can hold.

        Returns
        -------
        dict
            Each metric's fields under "differences", with None for NaN and infinity. With ``by=``, the table's
            columns are under "groups", and its reasons under "group_reasons".
        """
        data: dict[str, Json] = {"differences": {key: _plain_fields(found) for key, found in self.items()}}
        if self.groups:
            data.update(groups=self.groups.to_dict(), group_reasons=self.groups.reasons_as_lists())
        return data


def _plain_fields(found: Difference) -> dict[str, Json]:
    return {
        field: value if isinstance(value, str) else plain_number(value)
        for field, value in found._asdict().items()
    }


def compare_samples(a: ModelSamples, b: ModelSamples, metrics: Sequence[Metric]) -> Comparison:
    (overall,) = differences(a.overall, b.overall, metrics)
    in_groups = []
    if a.grouped is not None and b.grouped is not None:
        in_groups = differences(a.grouped, b.grouped, metrics)

    grouping = a.grouping

    def differing() -> Array:
        differs = a.differing_rows(b)
        if grouping is None:
            return differs.sum(keepdims=True)
        return np.bincount(grouping.codes[differs], minlength=grouping.count)

    keys, rows = ([], np.empty(0)) if grouping is None else (grouping.keys, grouping.sizes())
    return comparison_of(overall, in_groups, keys, rows, differing)


def comparison_of(
    overall: dict[str, Difference],
    in_groups: list[dict[str, Difference]],
    keys: list[Key],
    rows: Array,
    differing: Callable[[], Array],
) -> Comparison:
    """``differing`` counts the rows whose predictions differ: in each group, or without any in all rows."""
    if any(found.difference == 0 for part in (overall, *in_groups) for found in part.values()):
        counts = differing()
        if not counts.any():
            _mark_identical(overall)
        for group, count in zip(in_groups, counts.tolist()):
            if not count:
                _mark_identical(group)
    return Comparison(overall, _table(keys, rows, in_groups) if keys else None)


def _mark_identical(results: dict[str, Difference]) -> None:
    """Predictions that are the same leave no doubt about a difference of 0."""
    for key, found in results.items():
        if found.difference == 0:
            results[key] = Difference(0.0, 0.0, 0.0, 1.0, found.method, p_adjusted=1.0)


def _table(keys: list[Key], rows: Array, in_groups: list[dict[str, Difference]]) -> Groups:
    columns, reasons = {"rows": rows}, {}
    for key in in_groups[0]:
        results = [group[key] for group in in_groups]
        add_columns(
            columns,
            {
                key: np.array([found.difference for found in results]),
                f"{key}_low": np.array([found.low for found in results]),
                f"{key}_high": np.array([found.high for found in results]),
                f"{key}_p_value": np.array([found.p_value for found in results]),
            },
        )
        reasons[key] = {group: found.reason for group, found in enumerate(results) if found.reason}
    return keyed_table(keys, columns, reasons)
