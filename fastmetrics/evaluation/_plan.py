"""What one set of metrics and options needs from the rows, and how its summaries become values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal, TypeAlias

import numpy as np

from fastmetrics._formulas.metrics import Metric, Metrics, resolve
from fastmetrics._formulas.recipe import Context
from fastmetrics._formulas.recipes.counts import COUNTS
from fastmetrics._formulas.recipes.ranks import CURVES
from fastmetrics._inputs.batch import Batch, Layout, Reads, Schema, Settings
from fastmetrics._inputs.elements import Elements
from fastmetrics._inputs.labels import label_list, positive_label, show, too_many_classes
from fastmetrics._inputs.options import one_of, plain
from fastmetrics._inputs.thresholds import checked_threshold
from fastmetrics._summaries.kind import AnyKind, Json, Summaries
from fastmetrics._summaries.rows import Rows
from fastmetrics._summaries.sampled_rows import SampledRows
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.evaluation.intervals.options import IntervalOptions, IntervalSettings, not_for_delong

Keep: TypeAlias = Literal["confusion", "curves", "rows"]
_KIND_TO_KEEP: dict[str, AnyKind] = {"confusion": COUNTS, "curves": CURVES}


class Plan:
    """The metrics of a call, the ``kinds`` of summary that they need by name, and the ``settings`` for reading rows."""

    def __init__(
        self,
        metrics: Metrics,
        threshold: float | None = None,
        pos_label: Label | None = None,
        labels: ArrayLike | None = None,
        y_pred_is: Literal["scores"] | None = None,
        keep: Iterable[Keep] = (),
        flatten: bool = False,
        ignore_label: Label | None = None,
        intervals: IntervalSettings | None = None,
    ) -> None:
        """``intervals`` is for a stream, which must know of them before its first row."""
        self.picks_elements = flatten is not False or ignore_label is not None
        """Whether the arguments must go through ``elements`` first."""
        if self.picks_elements:
            one_of(flatten, "flatten", (False, True))
            flatten, ignore_label = bool(flatten), _checked_label(ignore_label)
        self.flatten, self.ignore_label = flatten, ignore_label
        self.y_pred_is, self.keep = y_pred_is, (keep,) if isinstance(keep, str) else tuple(keep)
        self.metrics = resolve(metrics, may_be_empty=bool(self.keep))
        self.kinds: dict[str, AnyKind] = {}
        for metric in self.metrics:
            self._need(metric.recipe.kind)
        for extra in self.keep:
            one_of(extra, "keep", (*_KIND_TO_KEEP, "rows"))
            if extra != "rows":
                self._need(_KIND_TO_KEEP[extra])
            elif intervals is None or not self.metrics:
                raise ValueError("keep=['rows'] is for paired tests, which need ci and a metric.")
        reads: set[Reads] = {kind.reads for kind in self.kinds.values()}
        if y_pred_is is not None or threshold is not None:
            one_of(y_pred_is, "y_pred_is", (None, "scores"))
            if reads == {"numbers"}:
                option = "y_pred_is" if threshold is None else "threshold"
                raise ValueError(f"{option} is given, but all the metrics are for regression.")
            reads.add("scores")
        if "queries" in reads and ("labels" in reads or pos_label is not None):
            reads.add("scores")  # Then y_true holds two classes, and y_pred is no label.
        if threshold is not None:
            threshold = checked_threshold(threshold)
            self._need(COUNTS)  # Then an evaluator's confusion counts are there whatever its metrics.
        self.settings = Settings(
            frozenset(reads),
            threshold,
            pos_label.item() if isinstance(pos_label, np.generic) else pos_label,
            None if labels is None else label_list(labels),
        )
        self.binary_of_labels = [
            m for m in self.metrics if m.recipe.binary and m.recipe.kind.reads == "labels"
        ]
        self.intervals = intervals
        if intervals is not None:
            self._prepare_intervals(intervals)

    def _prepare_intervals(self, intervals: IntervalSettings) -> None:
        if intervals.method == "bootstrap":
            raise ValueError("method='bootstrap' needs all rows at once, so it cannot be used in batches.")
        for metric in self.metrics:
            if metric.interval_needs_all_rows and not metric.needs_all_rows:
                raise ValueError(
                    f"The interval of {metric} needs all rows at once, so it cannot be computed in batches."
                )
            if intervals.method == "delong" and metric.recipe.has_interval and metric.recipe.delong is None:
                raise not_for_delong(metric)
        self.add_variances()
        recipes = [metric.recipe for metric in self.metrics_of_rows() if metric.recipe.has_interval]
        in_closed_form = intervals.weights_are != "importance" and all(
            r.is_proportion or r.delong for r in recipes
        )
        sampled = SampledRows(
            always="rows" in self.keep or not in_closed_form,
            if_matrix=any(recipe.delong for recipe in recipes),
            only_facts=not self.metrics_of_rows(),
            has_counts=intervals.weights_are == "counts",
        )
        self._need(sampled)
        if "labels" in self.settings.reads:
            self._need(COUNTS)  # Labels are stored as fingerprints, and only counts remember which they were.

    def check_intervals(self, options: IntervalOptions, layout: Layout) -> None:
        """Refuse a stream's batch for what would otherwise show only in the result, when all rows have been read."""
        for metric in (metric for metric in self.metrics if metric.recipe.has_interval):
            has_delong = metric.recipe.delong is not None and not layout.has_many_problems
            if options.method == "delong" and not has_delong:
                raise not_for_delong(metric)
            if not (options.independent and (has_delong or metric.recipe.is_proportion)):
                options.require_enough_resamples()  # There may be few rows, in all or in some group.

    def metrics_of_rows(self) -> list[Metric]:
        """Those that are no means over queries."""
        return [metric for metric in self.metrics if metric.reads != "queries"]

    def _need(self, kind: AnyKind) -> None:
        earlier = self.kinds.get(kind.name)
        self.kinds[kind.name] = kind if earlier is None else earlier.joined(kind)

    def add_variances(self) -> None:
        self.kinds = {name: kind.with_variances() for name, kind in self.kinds.items()}

    def __reduce__(self) -> tuple[type[Plan], tuple[object, ...]]:
        _, threshold, pos_label, labels = self.settings
        further = self.y_pred_is, self.keep, self.flatten, self.ignore_label, self.intervals
        return Plan, (self.metrics, threshold, pos_label, labels, *further)

    def describe(self) -> dict[str, Json]:
        """The arguments that make this plan again, as plain data. A user's metric has only its summary's name."""
        _, threshold, pos_label, labels = self.settings
        return {
            "metrics": [metric.key for metric in self.metrics],
            "user_metrics": {m.key: m.recipe.kind.name for m in self.metrics if not m.built_in},
            "threshold": threshold,
            "pos_label": pos_label,
            "labels": None if labels is None else labels.tolist(),
            "y_pred_is": self.y_pred_is,
            "keep": list(self.keep),
            "flatten": self.flatten,
            "ignore_label": self.ignore_label,
            "intervals": None if self.intervals is None else self.intervals._asdict(),
        }

    def elements(self, y_true: ArrayLike, in_any_order: bool = True) -> Elements:
        """The rows that ``flatten`` and ``ignore_label`` make. A bootstrap's draws depend on their order."""
        return Elements(y_true, self.flatten, self.ignore_label, in_any_order)

    def refuse_other(self, other: Plan, purpose: str, but_for: str = "") -> None:
        """Refuse the plan of another evaluator that differs from this one, except in the argument ``but_for``."""
        ours, theirs = self.describe(), other.describe()
        for name in (name for name in ours if name != but_for):
            in_any_order = name in ("metrics", "keep")
            if set(ours[name]) != set(theirs[name]) if in_any_order else ours[name] != theirs[name]:
                raise ValueError(
                    f"Evaluators with different {name} cannot {purpose}: {ours[name]!r:.120} and {theirs[name]!r:.120}."
                )

    def refuse_unused_query(self) -> None:
        """For a call with ``query``, which a metric of rows would ignore."""
        if "queries" not in self.settings.reads:
            raise ValueError(
                "query is given, but no metric is one of queries, such as 'ndcg' or 'query_auc'. "
                "For other metrics in each query, use by."
            )

    def rows_of(self, batch: Batch) -> Rows:
        """The batch as the columns of each kind."""
        if batch.multilabel:
            for metric in self.metrics:
                if not metric.recipe.multilabel:
                    raise ValueError(
                        f"{metric} is not defined for multilabel input. Averages such as 'f1_macro' are."
                    )
        return Rows(
            self.kinds,
            {name: kind.read(batch) for name, kind in self.kinds.items()},
            batch.weights,
            batch.size,
        )

    def check_classes(self, schema: Schema, counted: Callable[[], list[Label]]) -> None:
        """Refuse classes among which no positive one is known, if one is needed. ``counted`` gives the labels met."""
        if schema.layout.thresholded:
            positive_label(schema.binary_labels, self.settings.pos_label)
        elif self.binary_of_labels:
            classes = schema.column_classes or counted()
            if len(classes) > 2:
                raise too_many_classes(
                    f"{self.binary_of_labels[0]} is for two classes, but the labels are {show(classes)}. "
                    "Use an average over classes, such as 'f1_macro'.",
                    classes,
                )
            positive_label(classes, self.settings.pos_label)

    def summarise(self, batch: Batch) -> Rows:
        """The rows of a whole call, with their summaries built and so their values and classes checked."""
        rows = self.rows_of(batch)
        summaries = rows.summaries()
        if self.binary_of_labels and not batch.schema.layout.thresholded:
            self.check_classes(batch.schema, lambda: self._classes(summaries))
        return rows

    def _classes(self, summaries: Summaries) -> list[Label]:
        found = (kind.classes(summaries[name]) for name, kind in self.kinds.items())
        return next(filter(None, found), [])

    def context(self, schema: Schema) -> Context:
        return Context(self.settings.pos_label, self.settings.labels, schema)

    def values(self, summaries: Summaries, context: Context) -> list[Array]:
        """Each metric's value in each slot."""
        with np.errstate(all="ignore"):
            return [m.recipe.formula(summaries[m.recipe.kind.name], context) for m in self.metrics]


def _checked_label(given: Label | None) -> Label | None:
    label = plain(given)
    if label is None or (isinstance(label, int | float | str | bytes) and label == label):
        return label
    raise ValueError(f"ignore_label must be one number or text, and not NaN; got {given!r:.60}.")
