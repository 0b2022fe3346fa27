"""A metric's name and options, resolved against the table."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, TypeAlias, TypeVar

from fastmetrics._formulas.table import TABLE, Recipe
from fastmetrics._inputs.options import nearest

V = TypeVar("V")

_SPELT_OUT = {
    "accuracy_score": "accuracy",
    "auc": "roc_auc",
    "brier_score_loss": "brier",
    "cohen_kappa_score": "kappa",
    "matthews_corrcoef": "mcc",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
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
    """A metric with its options. ``key``, such as ``"fbeta(beta=2)"``, names it in a report."""

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        if name not in TABLE:
            guess = nearest(name.removesuffix("_score"), [*TABLE, *_SPELT_OUT])
            if guess is None:
                raise ValueError(f"Unknown metric {name!r}.")
            raise ValueError(f"Unknown metric {name!r}. Did you mean {_SPELT_OUT.get(guess, guess)!r}?")
        make = TABLE[name]
        known = {p.name: p for p in inspect.signature(make).parameters.values() if p.kind is p.KEYWORD_ONLY}
        for option in options.keys() - known.keys():
            raise ValueError(
                f"{name} has no option {option!r}. Its options are: {', '.join(known) or 'none'}."
            )
        for option in known.keys() - options.keys():
            if known[option].default is inspect.Parameter.empty:
                raise ValueError(f"{name} needs its option {option}, as in '{name}({option}=2)'.")
        plain = {
            key: value.item() if hasattr(value, "item") else value for key, value in sorted(options.items())
        }
        self.name, self.options = name, plain
        self.recipe: Recipe = make(**plain)
        self.key = (
            f"{name}({', '.join(f'{key}={value!r}' for key, value in plain.items())})" if plain else name
        )

    @property
    def higher_is_better(self) -> bool:
        return self.recipe.higher_is_better

    @property
    def reads(self) -> str:
        """What the metric takes as a prediction: "labels", "scores" or "numbers"."""
        return {"counts": "labels", "regression": "numbers", "median": "numbers"}.get(
            self.recipe.summary, "scores"
        )

    @property
    def needs_probabilities(self) -> bool:
        """Whether its scores must be probabilities, so that decision values will not do."""
        return self.recipe.summary in ("log_loss", "brier", "bins")

    @property
    def compares_rows(self) -> bool:
        """Whether it ranks rows against each other, so that their scores must come from one model."""
        return self.recipe.summary == "ranks"

    def __repr__(self) -> str:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(metric, self.name, **self.options), ()


Metrics: TypeAlias = "str | Metric | Iterable[str | Metric]"


def metric(name: str, **options: Any) -> Metric:
    """A metric with options, such as ``metric("fbeta", beta=2)``. The text ``"fbeta(beta=2)"`` is the same."""
    parsed_name, parsed_options = _parse(name)
    return Metric(parsed_name, {**parsed_options, **options})


def _parse(text: str) -> tuple[str, dict[str, Any]]:
    if not isinstance(text, str):
        raise ValueError(f"A metric is a name, such as 'roc_auc', or comes from metric(); got {text!r}.")
    if "(" not in text:
        return text, {}
    import ast

    try:
        call: Any = ast.parse(text.strip(), mode="eval").body
        values = {k.arg: getattr(k.value, "id", None) or ast.literal_eval(k.value) for k in call.keywords}
        if not call.args:
            return call.func.id, values
    except (SyntaxError, ValueError, AttributeError):
        pass
    raise ValueError(f"Cannot read the metric {text!r}. Write its options as in 'fbeta(beta=2)'.")


_named = lru_cache(256)(metric)


def resolve(metrics: Metrics) -> tuple[Metric, ...]:
    """The ``metrics`` argument as distinct metrics, in its order."""
    given = [metrics] if isinstance(metrics, str) or not isinstance(metrics, Iterable) else metrics
    found = [m if isinstance(m, Metric) else _named(m) if isinstance(m, str) else metric(m) for m in given]
    if not found:
        raise ValueError("metrics is empty: name at least one, such as 'accuracy' or 'mse'.")
    return tuple({m.key: m for m in found}.values())


class ByMetric(dict[str, V]):
    """A dictionary by metric key, which also takes a ``Metric``, or a bare name that only one key has."""

    def __missing__(self, key: str | Metric) -> V:
        matches = [own for own in self if own == str(key) or own.partition("(")[0] == key]
        if len(matches) != 1:
            raise KeyError(f"{key!r} is {'ambiguous' if matches else 'not'} among {list(matches or self)}")
        return self[matches[0]]
