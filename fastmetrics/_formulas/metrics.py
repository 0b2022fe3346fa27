"""A metric's name and options, resolved against the table."""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import TypeAlias, TypeVar

from fastmetrics._formulas.recipe import Recipe
from fastmetrics._formulas.table import TABLE
from fastmetrics._inputs.batch import Reads
from fastmetrics._inputs.errors import InputError
from fastmetrics._inputs.options import nearest, plain

V = TypeVar("V")

_SPELT_OUT = {
    "accuracy_score": "accuracy",
    "auc": "roc_auc",
    "brier_score_loss": "brier",
    "cohen_kappa_score": "kappa",
    "equal_error_rate": "eer",
    "gauc": "query_auc",
    "kolmogorov_smirnov": "ks",
    "matthews_corrcoef": "mcc",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
    "mean_average_precision": "map",
    "mean_reciprocal_rank": "mrr",
    "mean_squared_error": "mse",
    "mean_squared_log_error": "msle",
    "r2_score": "r2",
    "f1_score": "f1",
    "root_mean_squared_error": "rmse",
    "root_mean_squared_log_error": "rmsle",
    "sensitivity": "recall",
}
"""Names that people try, which look nothing like the ones in the table."""


class Metric:
    """A metric with its options, from ``metric`` or from ``row_metric`` and its kin.

    Parameters
    ----------
    name : str
        One of ``metric_names()``.
    options : dict
        Its options, by name.

    Attributes
    ----------
    key : str
        Its name with its options, such as ``"fbeta(beta=2)"``, under which a report has it.
    built_in : bool
        False for a user's own.

    Examples
    --------
    >>> loss = fm.metric("pinball", alpha=0.9)
    >>> loss.key, loss.reads, loss.higher_is_better
    ('pinball(alpha=0.9)', 'numbers', False)
    """

    built_in = True

    def __init__(self, name: str, options: Mapping[str, object]) -> None:
        if name not in TABLE:
            guess = nearest(name.removesuffix("_score"), [*TABLE, *_SPELT_OUT])
            advice = f"Did you mean {_SPELT_OUT.get(guess, guess)!r}?" if guess else ""
            message = f"Unknown metric {name!r}. {advice or 'metric_names() lists them all.'}"
            raise InputError(
                message, argument="metrics", problem="unknown_metric", found=repr(name), advice=advice
            )
        _check_options(name, options)
        self.name = name
        self.options = {key: plain(value) for key, value in sorted(options.items())}
        self.recipe: Recipe = TABLE[name](**self.options)
        written = ", ".join(f"{key}={value!r}" for key, value in self.options.items())
        self.key = f"{name}({written})" if written else name

    @property
    def higher_is_better(self) -> bool | None:
        """Which direction is better; None if neither is, as for ``bias``, so that it cannot rank models."""
        return self.recipe.higher_is_better

    @property
    def reads(self) -> Reads:
        """What the metric takes as a prediction: "labels", "scores", "numbers", or "queries" for scores by query."""
        return self.recipe.kind.reads

    @property
    def needs_probabilities(self) -> bool:
        """Whether its scores must be probabilities, so that decision values will not do."""
        return self.recipe.kind.needs_probabilities

    @property
    def needs_class_scores(self) -> bool:
        """Whether it needs a column of scores for each class, even if there are only two."""
        return self.recipe.kind.needs_class_scores

    @property
    def compares_rows(self) -> bool:
        """Whether it ranks rows against each other, so that their scores must come from one model."""
        return self.recipe.kind.compares_rows

    @property
    def scores_clusters(self) -> bool:
        """Whether it only asks which rows share a label, so that predicted labels need not match the true ones."""
        return self.recipe.kind.scores_clusters

    @property
    def needs_all_rows(self) -> bool:
        """Whether it needs all rows at once, so that an ``Evaluator`` and Dask refuse it."""
        return self.recipe.kind.needs_all_rows

    @property
    def interval_needs_all_rows(self) -> bool:
        """Whether only a bootstrap of all rows gives its interval, so that ``Evaluator(ci=...)`` and Dask refuse it."""
        recipe = self.recipe
        return recipe.has_interval and not (recipe.influence and recipe.kind.can_linearise)

    @property
    def needs_positive_class(self) -> bool:
        """Whether it matters which of two classes is the positive one."""
        return self.recipe.binary

    @property
    def chooses_threshold(self) -> bool:
        """Whether ``best_threshold`` can optimise it."""
        return self.recipe.cuts is not None

    def __repr__(self) -> str:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __reduce__(self) -> tuple[Callable[[], Metric], tuple[()]]:
        return partial(metric, self.name, **self.options), ()


def _check_options(name: str, options: Mapping[str, object]) -> None:
    """A metric's options are the keyword-only parameters of its row in the table."""
    known = {
        p.name: p for p in inspect.signature(TABLE[name]).parameters.values() if p.kind is p.KEYWORD_ONLY
    }
    for option in options:
        if option not in known:
            raise ValueError(
                f"{name} has no option {option!r}. Its options are: {', '.join(known) or 'none'}."
            )
    for option, parameter in known.items():
        if option not in options and parameter.default is parameter.empty:
            raise ValueError(f"{name} needs its option {option}, as in '{name}({option}=0.5)'.")


Metrics: TypeAlias = "str | Metric | Iterable[str | Metric]"


def metric(name: str, **options: object) -> Metric:
    """Name a built-in metric with options. Text such as ``"fbeta(beta=2)"`` means the same wherever a metric is taken.

    Parameters
    ----------
    name : str
        One of ``metric_names()``.
    **options : number, str, bool or None
        Those that docs/definitions.md lists for it.

    Returns
    -------
    Metric
        To be listed among the metrics of ``evaluate`` and its kin.

    Examples
    --------
    >>> f2 = fm.metric("fbeta", beta=2)
    >>> dict(fm.evaluate([1, 1, 0], [1, 1, 0], [f2]))
    {'fbeta(beta=2)': 1.0}
    """
    parsed_name, parsed_options = _parse(name)
    return Metric(parsed_name, {**parsed_options, **options})


def metric_names() -> list[str]:
    """List the names of the built-in metrics.

    Returns
    -------
    list of str
        In alphabetical order.

    Examples
    --------
    >>> [name for name in fm.metric_names() if name.startswith("f1")]
    ['f1', 'f1_macro', 'f1_micro', 'f1_weighted']
    """
    return sorted(TABLE)


def _parse(text: str) -> tuple[str, dict[str, object]]:
    if not isinstance(text, str):
        hint = " Wrap a function with row_metric, count_metric or function_metric." if callable(text) else ""
        raise ValueError(
            f"A metric is a name, such as 'roc_auc', or comes from metric(); got {text!r}.{hint}"
        )
    if "(" not in text:
        return text, {}
    import ast

    def value_of(node: ast.expr) -> object:
        if isinstance(node, ast.Name):  # Text needs no quotes, which a shell would take away.
            return math.inf if node.id == "inf" else node.id
        return ast.literal_eval(node)

    with contextlib.suppress(SyntaxError, ValueError):
        call = ast.parse(text.strip(), mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            return call.func.id, {str(keyword.arg): value_of(keyword.value) for keyword in call.keywords}
    raise ValueError(f"Cannot read the metric {text!r}. Write its options as in 'fbeta(beta=2)'.")


_named = lru_cache(256)(metric)


def resolve(metrics: Metrics, may_be_empty: bool = False) -> tuple[Metric, ...]:
    """The ``metrics`` argument as distinct metrics, in its order."""
    found: dict[str, Metric] = {}
    for given in [metrics] if isinstance(metrics, str) or not isinstance(metrics, Iterable) else metrics:
        resolved = (
            given if isinstance(given, Metric) else _named(given) if isinstance(given, str) else metric(given)
        )
        earlier = found.setdefault(resolved.key, resolved)
        if earlier is not resolved and not (earlier.built_in and resolved.built_in):
            raise ValueError(
                f"Two different metrics are named {resolved.key!r}: give one of them another name."
            )
    if not found and not may_be_empty:
        raise ValueError("metrics is empty: name at least one, such as 'accuracy' or 'mse'.")
    return tuple(found.values())


class ByMetric(dict[str, V]):
    """A dictionary by metric key, which also takes a ``Metric``, another spelling, or a name that only one key has."""

    def __missing__(self, key: str | Metric) -> V:
        spelt = str(key)
        with contextlib.suppress(ValueError):  # Options may be in another order, or lack their quotes.
            spelt = _named(spelt).key
        matches = [known for known in self if known == spelt or known.partition("(")[0] == key]
        if len(matches) != 1:
            raise KeyError(f"{key!r} is {'ambiguous' if matches else 'not'} among {list(matches or self)}")
        return self[matches[0]]
