"""Fit a fresh copy of any model. Where it follows scikit-learn's protocol, that says what it takes."""

from __future__ import annotations

import copy
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from fastmetrics._inputs.errors import warn
from fastmetrics._types import ArrayLike


class Model(Protocol):
    """Anything with ``fit(X, y)``. The metrics decide which methods of prediction it needs."""

    @property
    def fit(self) -> Callable[..., object]: ...


class _FitSignature(NamedTuple):
    names_weights: bool
    takes_any_keyword: bool


def is_pairwise(model: object) -> bool:
    """Whether the model's X has a column for each training row: precomputed distances, or a kernel."""
    try:
        return bool(model.__sklearn_tags__().input_tags.pairwise)  # type: ignore[attr-defined]
    except AttributeError:  # Also raised inside a class that has scikit-learn's mixins without its base.
        return False


def holds_pairwise(model: object) -> bool:
    """Whether the model or one inside it is pairwise. Not every wrapper repeats its model's tag."""
    inner = wrapped(model)
    return is_pairwise(model) or (inner is not None and holds_pairwise(inner))


def pipeline_steps(model: object) -> list[tuple[str, object]]:
    """A pipeline's (name, step) pairs; none for another model."""
    steps = getattr(model, "steps", None)
    return steps if isinstance(steps, list) else []


def wrapped(model: object) -> object | None:
    """The model that a search or another wrapper was given."""
    for attribute in ("estimator", "regressor"):
        inner = getattr(model, attribute, None)
        if hasattr(inner, "fit"):
            return inner
    return None


def fitted(
    model: Model,
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None,
    groups: ArrayLike | None,
    extra: Mapping[str, object] | None = None,
) -> Model:
    """A fitted copy. It gets the weights if it can take them, and the groups if it splits by them.

    ``extra`` holds more arguments for ``fit``.
    """
    extra = dict(extra or {})
    given = {"sample_weight": weights, "groups": groups}
    metadata = {name: column for name, column in given.items() if column is not None}
    requested = _requested(model, metadata) if metadata else {}
    if requested is not None:
        return _fit_copy(model, X, y, requested | extra)

    groups_keyword = None if groups is None else _groups_keyword(model)
    options = extra if groups_keyword is None else extra | {groups_keyword: groups}
    attempts = [] if weights is None else _weight_keywords(model)
    last_step = _last_step(model)
    for keywords in attempts:
        try:
            return _fit_copy(model, X, y, options | dict.fromkeys(keywords, weights))
        except (TypeError, ValueError) as error:  # Only trying tells what a wrapper can pass on.
            if not re.search("sample.weight", str(error)):
                raise
            if keywords is attempts[-1] and _fit_signature(last_step).names_weights:
                raise  # It takes weights, but objects to these.
    if attempts:
        warn(
            f"{type(last_step).__name__} refuses sample_weight, so it is fitted without weights.", UserWarning
        )
    return _fit_copy(model, X, y, options)


def _fit_copy(model: Model, X: ArrayLike, y: ArrayLike, options: Mapping[str, object]) -> Model:
    fresh = model.__sklearn_clone__() if hasattr(model, "__sklearn_clone__") else copy.deepcopy(model)
    fresh.fit(X, y, **options)
    return fresh


def _requested(model: object, metadata: Mapping[str, ArrayLike]) -> dict[str, ArrayLike] | None:
    """The metadata that the model asks for through scikit-learn's routing; None where that does not apply."""
    sklearn = sys.modules.get("sklearn")  # Whoever has switched routing on has imported it.
    if sklearn is None or not sklearn.get_config().get("enable_metadata_routing"):
        return None
    try:
        routing = model.get_metadata_routing()  # type: ignore[attr-defined]
    except (AttributeError, NotImplementedError):
        return None

    names = routing.consumes("fit", list(metadata))
    if hasattr(routing, "route_params"):  # A pipeline, a search or another model that holds models.
        # This raises if a step could use the metadata but has not said whether it wants it.
        routing.route_params(caller="fit", params=dict(metadata))
        declined = False
    else:
        declined = routing.fit.requests.get("sample_weight") is False
    if _fit_signature(model).names_weights and not declined:
        names.add("sample_weight")  # The outermost model needs no request, as nothing routes to it.
    return {name: column for name, column in metadata.items() if name in names}


def _weight_keywords(model: object) -> list[list[str]]:
    """Without routing: the sets of keywords under which ``fit`` may take weights, the most thorough first."""
    if steps := pipeline_steps(model):
        name, last_step = steps[-1]
        return [[f"{name}__{word}" for word in keywords] for keywords in _weight_keywords(last_step)]
    signature = _fit_signature(model)
    if not signature.takes_any_keyword:
        return [["sample_weight"]] if signature.names_weights else []

    # A wrapper hands keywords down as they are, so a pipeline inside it needs its own prefix.
    inner = wrapped(model)
    inner_attempts = [] if inner is None else _weight_keywords(inner)
    prefixed = [keywords for keywords in inner_attempts if keywords != ["sample_weight"]]
    for_both = [["sample_weight", *keywords] for keywords in prefixed if signature.names_weights]
    return [*for_both, *prefixed, ["sample_weight"]]


def _groups_keyword(model: object) -> str | None:
    """Without routing: the keyword under which ``fit`` passes groups to a splitter that needs them."""
    if steps := pipeline_steps(model):
        name, last_step = steps[-1]
        keyword = _groups_keyword(last_step)
        return None if keyword is None else f"{name}__{keyword}"
    if _splits_by_group(getattr(model, "cv", None)):
        return "groups"
    inner = wrapped(model)
    if inner is not None and _fit_signature(model).takes_any_keyword:
        return _groups_keyword(inner)
    return None


def query_keyword(model: object) -> str | None:
    """The keyword under which a ranker's ``fit`` takes queries: that of XGBoost, CatBoost or LightGBM."""
    if steps := pipeline_steps(model):
        name, last_step = steps[-1]
        keyword = query_keyword(last_step)
        return None if keyword is None else f"{name}__{keyword}"
    parameters = inspect.signature(model.fit).parameters if hasattr(model, "fit") else {}
    return next((keyword for keyword in ("qid", "group_id", "group") if keyword in parameters), None)


def _splits_by_group(cv: object) -> bool:
    if "Group" in type(cv).__name__:
        return True
    if "sklearn" in sys.modules and hasattr(cv, "get_metadata_routing"):
        return bool(cv.get_metadata_routing().consumes("split", ["groups"]))
    return False


def _last_step(model: object) -> object:
    while steps := pipeline_steps(model):
        _, model = steps[-1]
    return model


def _fit_signature(model: object) -> _FitSignature:
    if not hasattr(model, "fit"):  # A pipeline's placeholder, which a search will replace.
        return _FitSignature(names_weights=False, takes_any_keyword=True)
    parameters = inspect.signature(model.fit).parameters
    kinds = [parameter.kind for parameter in parameters.values()]
    return _FitSignature("sample_weight" in parameters, inspect.Parameter.VAR_KEYWORD in kinds)
