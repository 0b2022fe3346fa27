"""Turn plain Python loops into cached machine code, one signature at a time, on first use.

A kernel's annotations decide its signature: ``int``, ``float`` and ``bool`` are 64-bit scalars,
``In`` and ``Out`` are C-contiguous arrays of whichever dtype arrives, ``Strided`` is a read-only
array of any layout, and passing None for ``In | None`` compiles a variant without that branch.
Kernels release the GIL and cannot allocate: they return scalars or fill the caller's arrays.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
In: TypeAlias = Array
Out: TypeAlias = Array
Strided: TypeAlias = Array
F = TypeVar("F", bound=Callable[..., Any])

_FLAGS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_helpers: dict[str, Any] = {}
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # A child must not inherit a compilation that is half done.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def reorder(function: F) -> F:
    """Let the compiler reorder this function's float sums, which is what vectorises them."""
    function.__dict__["fastmath"] = ("contract", "reassoc")
    return function


def fuse(function: F) -> F:
    """Let the compiler fuse this function's multiplications and additions."""
    function.__dict__["fastmath"] = ("contract",)
    return function


def kernel(function: F, **bindings: Any) -> F:
    """Compile ``function`` when it is first called, with the plain functions that it calls inlined.

    ``bindings`` replace global names in all of them, which is how one loop serves many losses.
    """
    front: Any = _nothing_compiled

    def call(*args: Any) -> Any:
        nonlocal front
        try:
            return front(*args)
        except TypeError:  # No compiled signature takes these arguments yet.
            pass
        with _lock:
            front = _extend(front, function, bindings, args)
        return front(*args)

    call.__dict__["__wrapped__"] = function
    call.__doc__ = function.__doc__
    return cast(F, call)


def _nothing_compiled(*args: Any) -> None:
    raise TypeError


def _extend(front: Any, function: Any, bindings: dict[str, Any], args: tuple[Any, ...]) -> Any:
    """Add the signature of ``args`` to the dispatcher ``front``, which never compiles by itself."""
    import numba

    notes = [note for name, note in function.__annotations__.items() if name != "return"]
    signature = tuple(_type_of(note, arg) for note, arg in zip(notes, args, strict=True))
    if front is _nothing_compiled:
        front = numba.njit(function)
    if signature not in front.overloads:
        front.add_overload(_compile(function, bindings, signature))
        front.disable_compile()
    return front


def _type_of(note: str, arg: Any) -> Any:
    import numba

    scalar = {"int": numba.int64, "float": numba.float64, "bool": numba.boolean}.get(note)
    if scalar is not None:
        return scalar
    if arg is None:
        return numba.types.none
    layout = "A" if note.startswith("Strided") else "C"
    return numba.types.Array(numba.from_dtype(arg.dtype), arg.ndim, layout, not note.startswith("Out"))


def _compile(function: Any, bindings: dict[str, Any], signature: tuple[Any, ...]) -> Any:
    """Load or compile one signature. It has a cache file of its own, so processes cannot mix them up."""
    import numba
    from llvmlite.binding import get_host_cpu_name

    config: Any = numba.config
    machine = (numba.__version__, np.__version__, get_host_cpu_name(), config.CPU_NAME, config.BOUNDSCHECK)
    copy = _link(function, bindings, (str(signature), machine))
    options = {**_FLAGS, "fastmath": set(copy.fastmath) or False}
    try:
        dispatcher = numba.njit(cache=True, **options)(copy)
        try:
            dispatcher.compile(signature)
        except Exception:  # A damaged cache file: start it afresh.
            dispatcher.recompile()
            dispatcher.compile(signature)
    except Exception:  # Nowhere to keep a cache.
        dispatcher = numba.njit(**options)(copy)
        dispatcher.compile(signature)
    return dispatcher.overloads[signature]


def _link(function: Any, bindings: dict[str, Any], salt: object = None) -> Any:
    """Copy ``function`` with its callees made compilable, under a name that hashes all it depends on."""
    import hashlib

    import numba

    code, scope = function.__code__, {**function.__globals__, **bindings}
    fastmath = function.__dict__.get("fastmath", ())
    facts: list[object] = [salt, sys.version, _FLAGS, fastmath, code.co_code, code.co_consts, code.co_names]
    for name in filter(scope.__contains__, code.co_names):
        value = scope[name]
        if isinstance(value, FunctionType):
            callee = _link(getattr(value, "__wrapped__", value), bindings)
            facts.append(callee.__qualname__)
            if callee.__qualname__ not in _helpers:
                options = {**_FLAGS, "fastmath": set(callee.fastmath) or False, "no_cpython_wrapper": True}
                _helpers[callee.__qualname__] = numba.njit(forceinline=True, **options)(callee)
            scope[name] = _helpers[callee.__qualname__]
        elif not isinstance(value, ModuleType):
            facts.append(value.tobytes() if isinstance(value, np.ndarray) else value)
    copy = FunctionType(code, scope, function.__name__)
    copy.__qualname__ = f"{function.__name__}_{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"
    copy.__dict__["fastmath"] = fastmath
    return copy
