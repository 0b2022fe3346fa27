"""Putting our functions inside scikit-learn's.

Each public metric there is a wrapper that checks the parameters and then calls the real function, which it
holds in a closure. Only that inner function is replaced. The public object stays the same, so names that were
imported earlier, scorers, signatures, metadata routing and pickles need no care, and bad options are still
refused by scikit-learn.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from types import CellType, FunctionType, ModuleType

from fastmetrics import classification, clustering, ranking, regression
from fastmetrics._inputs.errors import warnings_raise
from fastmetrics.acceleration import _rules, _tally

OURS: dict[str, Callable[..., object]] = {
    name: getattr(part, name)
    for part in (classification, clustering, ranking, regression)
    for name in part.__all__
}
"""By name. ``metric_at_thresholds`` is not here: it stays scikit-learn's, and the metric that it calls is served."""

_passing_on = ContextVar("passing_on", default=False)
"""True during a call that was passed on, so that the metrics which it calls in turn are scikit-learn's too."""


def patch(module: ModuleType, undo: ExitStack) -> None:
    """Replace each function that both ``module`` and we have, until ``undo`` is closed."""
    for name in OURS.keys() & vars(module).keys():
        wrapper = inspect.unwrap(getattr(module, name), stop=_checks_parameters)
        if _checks_parameters(wrapper):  # Or else someone has put another function in its place.
            cell = _inner_function(wrapper)
            undo.callback(setattr, cell, "cell_contents", cell.cell_contents)
            cell.cell_contents = _replacement(name, wrapper)


def _checks_parameters(function: object) -> bool:
    return isinstance(function, FunctionType) and function.__code__.co_qualname.startswith("validate_params.")


def _inner_function(wrapper: FunctionType) -> CellType:
    """The cell of the wrapper's closure that holds the function which it calls."""
    return (wrapper.__closure__ or ())[wrapper.__code__.co_freevars.index("func")]


def _unpatched_copy(wrapper: FunctionType) -> FunctionType:
    """A wrapper with cells of its own, which keeps the original.

    Calling the original directly would do, but some of its warnings name its caller's module, and a filter
    for "sklearn" must still catch those.
    """
    cells = tuple(CellType(cell.cell_contents) for cell in wrapper.__closure__ or ())
    return FunctionType(wrapper.__code__, wrapper.__globals__, closure=cells)


@functools.cache  # A worker patches again for each batch of tasks.
def _replacement(name: str, wrapper: FunctionType) -> Callable[..., object]:
    original = _unpatched_copy(wrapper)
    signature = inspect.signature(wrapper)
    positional = [p.name for p in signature.parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]

    @functools.wraps(_inner_function(wrapper).cell_contents)
    def replacement(*args: object, **keywords: object) -> object:
        if _passing_on.get():
            return original(*args, **keywords)
        try:
            result = _serve(name, positional, args, keywords)
        except _rules.PassOn as decision:
            reason = str(decision)
        else:
            _tally.add(_tally.Outcome(name, None))
            return result
        # Outside the handler, so that an error of scikit-learn's is not chained to ours.
        _tally.add(_tally.Outcome(name, reason))
        token = _passing_on.set(True)
        try:
            return original(*args, **keywords)
        finally:
            _passing_on.reset(token)

    replacement.__dict__["__signature__"] = signature  # The wrapper asks for it in every call.
    return replacement


def _serve(name: str, positional: list[str], args: tuple[object, ...], keywords: dict[str, object]) -> object:
    """Our result, as scikit-learn would give it. Raises ``PassOn`` otherwise."""
    if sys.modules["sklearn"].get_config()["array_api_dispatch"]:
        raise _rules.PassOn("array API dispatch is on")
    token = warnings_raise.set(True)
    try:
        options = dict(**dict(zip(positional[: len(args)], args, strict=True)), **keywords)
        truth, prediction = (options.pop(parameter, None) for parameter in positional[:2])
        call = _rules.read(name, truth, prediction, options)
        return _rules.as_in_sklearn(call, OURS[name](call.truth, call.prediction, **call.options))
    except _rules.PassOn:
        raise
    except Warning:
        raise _rules.PassOn("it needs a warning") from None
    except Exception:  # Whatever went wrong, scikit-learn has the last word.
        raise _rules.PassOn("fastmetrics refuses the input") from None
    finally:
        warnings_raise.reset(token)
