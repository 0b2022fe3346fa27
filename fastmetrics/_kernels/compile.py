"""Turn plain Python loops into cached machine code, one signature at a time, on first use.

A kernel's annotations decide its signature: ``int``, ``float`` and ``bool`` are 64-bit scalars,
``In`` and ``Out`` are C-contiguous arrays of whichever dtype arrives, ``Strided`` is a read-only
array of any layout, and passing None for ``In | None`` compiles a variant without that branch.
``Bounds`` is a vector or None too, but is read so seldom that one variant takes both.
Kernels release the GIL and cannot allocate: they return scalars or fill the caller's arrays.

Numba, and ``target.py`` which drives it, are imported inside the functions, so
that importing this package does not pay for it.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

import numpy as np

from fastmetrics._types import Array

if TYPE_CHECKING:
    from numba.core.dispatcher import Dispatcher
    from numba.core.types import Type

In: TypeAlias = Array
Out: TypeAlias = Array
Strided: TypeAlias = Array
Bounds: TypeAlias = "Array | None"
Function = TypeVar("Function", bound=Callable[..., object])

Bindings: TypeAlias = Mapping[str, object]
"""Values that replace global names in a kernel and in all that it calls."""

_FLAGS = {"nogil": True, "error_model": "numpy"}

_interpreted_size = 4096
"""Up to this size of its first array, a kernel runs as Python in a small share of its compile time."""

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


def interpretable(when: Callable[..., bool]) -> Callable[[Function], Function]:
    """Let a kernel's first call run as plain Python, if it is small and no cache has the kernel.

    A short script then does not wait for the compiler. ``when`` takes the kernel's arguments, and
    says whether Python gives the very same bits for them. That needs sums of whole numbers, whose order does
    not matter, and a cast wherever NumPy would wrap a narrow integer that Numba widens.
    tests/embedding/test_interpreted.py compares the two.
    """

    def mark(function: Function) -> Function:
        function.__dict__["interpretable"] = when
        return function

    return mark


def stop_interpreting() -> None:
    """From now on, compile every kernel at its first call."""
    global _interpreted_size
    _interpreted_size = -1


def prefetch(array: Array, index: int | np.uint64) -> None:
    """Start to load ``array[index]`` into the cache, and go on. It does no harm past the array's end."""


def kernel(function: Function, **bindings: object) -> Function:
    """Compile ``function`` when it is first called, with the plain functions that it calls inlined.

    ``bindings`` replace global names in all of them, which is how one loop serves many losses.
    """
    dispatcher: Dispatcher = _nothing_compiled
    source = cast(FunctionType, function)
    first_call = True

    def call(*args: object) -> object:
        nonlocal dispatcher, first_call
        try:
            return dispatcher(*args)
        except TypeError:  # No compiled signature takes these arguments yet.
            pass
        with _lock:
            optional = first_call and not bindings and _can_interpret(source, args)
            first_call = False
            dispatcher = _add_signature(dispatcher, source, bindings, args, only_from_cache=optional)
            if dispatcher is _nothing_compiled:
                return _interpret(source, args)
        return dispatcher(*args)

    call.__dict__["__wrapped__"] = function
    call.__doc__ = function.__doc__
    return cast(Function, call)


def _nothing_compiled(*args: object) -> None:
    raise TypeError


def _can_interpret(function: FunctionType, args: tuple[object, ...]) -> bool:
    when = function.__dict__.get("interpretable")
    if when is None or np.__version__.startswith("1."):  # NumPy 1 makes a float of `uint64 + int`.
        return False
    return cast(Array, args[0]).size <= _interpreted_size and when(*args)


def _interpret(function: FunctionType, args: tuple[object, ...]) -> object:
    """Run a kernel as Python. It returns Python's own scalars, as compiled code does."""

    def plain(value: object) -> object:
        return value.item() if isinstance(value, np.generic) else value

    with np.errstate(all="ignore"):  # Integers are meant to wrap around.
        result = function(*args)
    return tuple(map(plain, result)) if isinstance(result, tuple) else plain(result)


def _add_signature(
    dispatcher: Dispatcher,
    function: FunctionType,
    bindings: Bindings,
    args: tuple[object, ...],
    only_from_cache: bool,
) -> Dispatcher:
    """Add the signature of ``args`` to a dispatcher that only chooses, and never compiles by itself."""
    from fastmetrics._kernels import target

    annotations = [text for name, text in function.__annotations__.items() if name != "return"]
    signature = tuple(_type_of(text, arg) for text, arg in zip(annotations, args, strict=True))
    if dispatcher is not _nothing_compiled and signature in dispatcher.overloads:
        return dispatcher  # Another thread has added it meanwhile.
    # Each signature has a cache file of its own, so that processes cannot mix them up.
    linked = _link(function, bindings, salt=(str(signature), target.fingerprint()))
    code = target.load(linked)
    if code is None:
        if only_from_cache:
            return dispatcher
        code = target.compile_and_save(linked, signature, _options(linked))
    if dispatcher is _nothing_compiled:
        dispatcher = target.Compiler(function)
    dispatcher.add_overload(code)
    dispatcher.disable_compile()
    return dispatcher


def _type_of(annotation: str, arg: object) -> Type:
    import numba

    scalars = {"int": numba.int64, "float": numba.float64, "bool": numba.boolean}
    if annotation in scalars:
        return scalars[annotation]
    array = cast(Array, arg)
    if annotation == "Bounds" and (arg is None or array.dtype == np.int64):
        return numba.types.Optional(numba.types.Array(numba.int64, 1, "C", readonly=True))
    if arg is None:
        return numba.types.none
    layout = "A" if annotation.startswith("Strided") else "C"
    readonly = not annotation.startswith("Out")
    return numba.types.Array(numba.from_dtype(array.dtype), array.ndim, layout, readonly)


def _options(linked: FunctionType) -> dict[str, object]:
    return {**_FLAGS, "fastmath": set(linked.__dict__["fastmath"]) or False}


def _link(function: FunctionType, bindings: Bindings, salt: object = None) -> FunctionType:
    """Copy ``function`` with its callees made compilable, under a name that hashes all it depends on.

    A cache file is named after its function, so a change in any callee or constant starts a new file.
    """
    import hashlib

    from fastmetrics._kernels import target

    code = function.__code__
    scope = {**function.__globals__, **bindings}
    fastmath = function.__dict__.get("fastmath", ())
    hashed: list[object] = [salt, _FLAGS, fastmath, code.co_code, code.co_consts, code.co_names]
    global_names = [name for name in code.co_names if name in scope]
    for name in global_names:
        value = scope[name]
        if value is prefetch:
            scope[name] = target.prefetch
        elif isinstance(value, FunctionType):
            callee = _link(getattr(value, "__wrapped__", value), bindings)  # A kernel may call a kernel.
            hashed.append(callee.__qualname__)
            scope[name] = _helper(callee)
        elif isinstance(value, np.ndarray):
            hashed.append(value.tobytes())  # Its repr would leave out the middle.
        elif not isinstance(value, ModuleType):
            hashed.append((value, getattr(value, "_fields", None)))  # A named tuple's repr omits them.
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
