"""Turn plain Python loops into cached machine code, one signature at a time, on first use.

A kernel's annotations decide its signature: ``int``, ``float`` and ``bool`` are 64-bit scalars,
``In`` and ``Out`` are C-contiguous arrays of whichever dtype arrives, ``Strided`` is a read-only
array of any layout, and passing None for ``In | None`` compiles a variant without that branch.
Kernels release the GIL and cannot allocate: they return scalars or fill the caller's arrays.

Numba, and ``target.py`` which drives it, are imported inside the functions, so
that importing this package does not pay for it.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

import numpy as np

from fastmetrics._types import Array as Array

if TYPE_CHECKING:
    from numba.core.compiler import CompileResult
    from numba.core.dispatcher import Dispatcher
    from numba.core.types import Type

In: TypeAlias = Array
Out: TypeAlias = Array
Strided: TypeAlias = Array
Function = TypeVar("Function", bound=Callable[..., object])

Bindings: TypeAlias = Mapping[str, object]
"""Values that replace global names in a kernel and in all that it calls."""

_FLAGS = {"nogil": True, "error_model": "numpy"}

_helpers: dict[str, Dispatcher] = {}
"""The functions that kernels call, by their hashed names, so that each is compiled once."""

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # A child must not inherit a compilation that is half done.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def reorder(function: Function) -> Function:
    """Let the compiler reorder this function's float sums, which is what vectorises them."""
    function.__dict__["fastmath"] = ("contract", "reassoc")
    return function


def fuse(function: Function) -> Function:
    """Let the compiler fuse this function's multiplications and additions."""
    function.__dict__["fastmath"] = ("contract",)
    return function


def kernel(function: Function, **bindings: object) -> Function:
    """Compile ``function`` when it is first called, with the plain functions that it calls inlined.

    ``bindings`` replace global names in all of them, which is how one loop serves many losses.
    """
    dispatcher: Dispatcher = _nothing_compiled

    def call(*args: object) -> object:
        nonlocal dispatcher
        try:
            return dispatcher(*args)
        except TypeError:  # No compiled signature takes these arguments yet.
            pass
        with _lock:
            dispatcher = _add_signature(dispatcher, cast(FunctionType, function), bindings, args)
        return dispatcher(*args)

    call.__dict__["__wrapped__"] = function
    call.__doc__ = function.__doc__
    return cast(Function, call)


def _nothing_compiled(*args: object) -> None:
    raise TypeError


def _add_signature(
    dispatcher: Dispatcher, function: FunctionType, bindings: Bindings, args: tuple[object, ...]
) -> Dispatcher:
    """Add the signature of ``args`` to a dispatcher that only chooses, and never compiles by itself."""
    from fastmetrics._kernels import target

    annotations = [text for name, text in function.__annotations__.items() if name != "return"]
    signature = tuple(_type_of(text, arg) for text, arg in zip(annotations, args, strict=True))
    if dispatcher is _nothing_compiled:
        dispatcher = target.Compiler(function)
    if signature not in dispatcher.overloads:  # Another thread may have added it meanwhile.
        dispatcher.add_overload(_compile(function, bindings, signature))
        dispatcher.disable_compile()
    return dispatcher


def _type_of(annotation: str, arg: object) -> Type:
    import numba

    scalars = {"int": numba.int64, "float": numba.float64, "bool": numba.boolean}
    if annotation in scalars:
        return scalars[annotation]
    if arg is None:
        return numba.types.none
    array = cast(Array, arg)
    layout = "A" if annotation.startswith("Strided") else "C"
    readonly = not annotation.startswith("Out")
    return numba.types.Array(numba.from_dtype(array.dtype), array.ndim, layout, readonly)


def _compile(function: FunctionType, bindings: Bindings, signature: tuple[Type, ...]) -> CompileResult:
    """Load or compile one signature. It has a cache file of its own, so processes cannot mix them up."""
    from fastmetrics._kernels import target

    linked = _link(function, bindings, salt=(str(signature), target.fingerprint()))
    return target.load_or_compile(linked, signature, _options(linked))


def _options(linked: FunctionType) -> dict[str, object]:
    return {**_FLAGS, "fastmath": set(linked.__dict__["fastmath"]) or False}


def _link(function: FunctionType, bindings: Bindings, salt: object = None) -> FunctionType:
    """Copy ``function`` with its callees made compilable, under a name that hashes all it depends on.

    Numba names a cache file after its function, so a change in any callee or constant starts a new file.
    """
    import hashlib

    code = function.__code__
    scope = {**function.__globals__, **bindings}
    fastmath = function.__dict__.get("fastmath", ())
    hashed: list[object] = [salt, sys.version, _FLAGS, fastmath, code.co_code, code.co_consts, code.co_names]
    global_names = [name for name in code.co_names if name in scope]
    for name in global_names:
        value = scope[name]
        if isinstance(value, FunctionType):
            callee = _link(getattr(value, "__wrapped__", value), bindings)  # A kernel may call a kernel.
            hashed.append(callee.__qualname__)
            scope[name] = _helper(callee)
        elif isinstance(value, np.ndarray):
            hashed.append(value.tobytes())  # Its repr would leave out the middle.
        elif not isinstance(value, ModuleType):
            hashed.append(value)
    linked = FunctionType(code, scope, function.__name__)
    linked.__qualname__ = f"{function.__name__}_{hashlib.sha256(repr(hashed).encode()).hexdigest()[:16]}"
    linked.__dict__["fastmath"] = fastmath
    return linked


def _helper(linked: FunctionType) -> Dispatcher:
    """A function that only kernels call, and that is inlined into them."""
    from fastmetrics._kernels import target

    name = linked.__qualname__
    if name not in _helpers:
        _helpers[name] = target.Helper(linked, **_options(linked))
    return _helpers[name]
