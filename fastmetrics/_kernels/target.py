"""Numba's compiler, cut down to what plain loops need, which compiles them in a fraction of the time.

It is a *target* in Numba's sense, as CUDA is: it has contexts of its own, so other users of Numba in the
process are not affected. It differs from ``numba.njit`` in three ways.

- It loads Numba's support for numbers, tuples, ranges and indexing, and for nothing else.
- It leaves out the passes for closures, ``with`` blocks, array expressions and the like.
- Only whole kernels are optimised and turned into machine code, not each function that they call.

Much of what is used here is private to Numba, which is why pyproject.toml bounds its version from above.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import pickle
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numba
import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import (
    analysis,
    cgutils,
    codegen,
    compiler,
    cpu,
    dispatcher,
    fastmathpass,
    imputils,
    ir_utils,
    serialize,
    ssa,
    target_extension,
    typed_passes,
    typing,
    untyped_passes,
)
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import LoweringPass, PassManager, register_pass
from numba.extending import intrinsic, models, register_model

from fastmetrics._kernels import cache

if TYPE_CHECKING:
    from llvmlite.ir import Module
    from numba.core.funcdesc import FunctionDescriptor
    from numba.core.types import Type
    from numba.core.typing import Signature

NAME = "fastmetrics"
REVISION = 3
"""Part of each cache file's name. Raise it with any change here that alters the machine code."""


class _Target(target_extension.CPU):
    pass


target_extension.target_registry[NAME] = _Target


class _Library(codegen.JITCodeLibrary):
    """The LLVM code of one function. Unless Python calls it, it waits to be linked into its callers."""

    called_from_python = False

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout  # The passes are left to `finalize`.

    def _optimize_final_module(self) -> None:
        # Numba would first run cheaper passes, for the sake of reference counts, which kernels do not have.
        builder = self._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)

    def _pass_builder(self) -> llvm.PassBuilder:
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        return llvm.create_pass_builder(self._codegen._tm, tuning)

    def finalize(self) -> None:
        if self.called_from_python:
            super().finalize()
            return
        # Simplifying a helper by itself turns `a if c else b` into one instruction. After inlining, LLVM
        # would rather copy the code that follows into both branches, and vectors would then run both copies.
        for function in self._final_module.functions:
            if not function.is_declaration:
                builder = self._pass_builder()
                builder.getFunctionPassManager().run(function, builder)
        for callee in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(callee._get_module_for_linking(), preserve=True)
        self._finalized = True


class _Codegen(codegen.JITCPUCodegen):
    _library_class = _Library


class _Function(numba.types.Function):
    """A built-in function or an operator, which remembers its signature for each list of argument types.

    Numba would search all meanings of `+`, say, each time that it meets two integers. Its own object for a
    function cannot remember them: it notes which code to call, and does so once for all targets.
    """

    def __init__(self, templates: Sequence[type]) -> None:
        super().__init__(templates)
        self._signatures: dict[tuple[Type, ...], Signature] = {}

    def augment(self, other: Type) -> Type | None:
        return numba.types.Function(self.templates).augment(other)

    def get_call_type(
        self, context: _TypingContext, args: Sequence[Type], keywords: Mapping[str, Type]
    ) -> Signature:
        if keywords:
            return super().get_call_type(context, args, keywords)
        if tuple(args) not in self._signatures:
            self._signatures[tuple(args)] = super().get_call_type(context, args, keywords)
        return self._signatures[tuple(args)]


register_model(_Function)(models.OpaqueModel)


class _TypingContext(typing.BaseContext):
    def init(self) -> None:
        self._signatures: dict[Hashable, typing.Signature] = {}

    def _insert_global(self, value: object, its_type: Type) -> None:
        is_function = type(its_type) is numba.types.Function
        super()._insert_global(value, _Function(its_type.templates) if is_function else its_type)

    def resolve_function_type(
        self, function: Hashable, args: Sequence[Type], keywords: Mapping[str, Type]
    ) -> typing.Signature | None:
        # Casts, methods and helpers are no `_Function`, so their signatures are kept here.
        if keywords:
            return super().resolve_function_type(function, args, keywords)
        key = function, tuple(args)
        if self._signatures.get(key) is None:
            self._signatures[key] = super().resolve_function_type(function, args, keywords)
        return self._signatures[key]

    def load_additional_registries(self) -> None:
        from numba.core.typing import mathdecl, npydecl

        self.install_registry(mathdecl.registry)
        self.install_registry(npydecl.registry)


class _TargetContext(cpu.CPUContext):
    def init(self) -> None:
        super().init()
        self._internal_codegen = _Codegen(NAME)
        # Numba adds entries to a context's first registry, so that one is not shared with other contexts.
        self._first_registry = imputils.Registry(NAME)
        # Numba has LLVM parse a whole module each time that it needs a type's size.
        self.get_abi_sizeof = functools.cache(super().get_abi_sizeof)

    def load_additional_registries(self) -> None:
        # Importing these modules registers what they implement.
        from numba.cpython import iterators, mathimpl, numbers, rangeobj, slicing, tupleobj  # noqa: F401
        from numba.np import arrayobj, npyimpl  # noqa: F401

        self.install_registry(self._first_registry)
        self.install_registry(mathimpl.registry)
        self.install_registry(npyimpl.registry)

    def get_function(
        self, function: Hashable, signature: typing.Signature, _firstcall: bool = True
    ) -> object:
        # Numba looks for this hook at every array access, and at each miss it would refresh all registries.
        if isinstance(function, str) and function == "__array__":
            raise NotImplementedError
        return super().get_function(function, signature, _firstcall)

    def pair_first(self, builder: ir.IRBuilder, pair: ir.Value, pair_type: Type) -> ir.Value:
        return builder.extract_value(pair, 0)  # Numba would copy the pair to the stack, in every `for` loop.

    def pair_second(self, builder: ir.IRBuilder, pair: ir.Value, pair_type: Type) -> ir.Value:
        return builder.extract_value(pair, 1)

    def post_lowering(self, module: Module, library: _Library) -> None:
        # Numba would also link its memory allocator, which has to be compiled first.
        if self.fastmath:
            fastmathpass.rewrite_module(module, self.fastmath)

    def create_cpython_wrapper(self, library: _Library, *args: object, **options: object) -> None:
        library.called_from_python = True
        super().create_cpython_wrapper(library, *args, **options)

    def get_executable(
        self, library: _Library, function: FunctionDescriptor, environment: object
    ) -> Hashable:
        if library.called_from_python or library._finalized:
            return super().get_executable(library, function, environment)
        return function  # For a helper, Numba needs only a key by which its callers find it.


@register_pass(mutates_CFG=False, analysis_only=False)
class _AllPasses(LoweringPass):
    """The steps that plain loops need.

    Between its passes, Numba works out where each variable dies. Only reference counts need that.
    """

    _name = NAME

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: compiler.StateDict) -> bool:
        untyped_passes.TranslateByteCode().run_pass(state)
        untyped_passes.FixupArgs().run_pass(state)
        analysis.dead_branch_prune(state.func_ir, state.args)  # One side of `w is None` cannot be typed.
        untyped_passes.GenericRewrites().run_pass(state)  # Finds the constant indices of tuples.
        state.func_ir = ssa.reconstruct_ssa(state.func_ir)  # Lets a variable change its type.
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        typed_passes.NopythonTypeInference().run_pass(state)
        state.func_ir = typed_passes.PreLowerStripPhis()._strip_phi_nodes(state.func_ir)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        typed_passes.NativeLowering().run_pass(state)
        return typed_passes.NoPythonBackend().run_pass(state)


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        passes = PassManager(NAME)
        passes.add_pass(_AllPasses)
        passes.finalize()
        return [passes]


class _Descriptor:
    options = cpu.CPUTargetOptions
    typing_context = _TypingContext()
    target_context = _TargetContext(typing_context, NAME)


class Compiler(dispatcher.Dispatcher):
    """Compiles a function for each signature that it is asked for."""

    targetdescr = _Descriptor

    def __init__(self, function: Callable[..., object], **options: object) -> None:
        options = {"nopython": True, "no_cfunc_wrapper": True, "_nrt": False, **options}
        super().__init__(function, targetoptions=options, pipeline_class=_Pipeline)


class Helper(Compiler):
    """A function that only compiled code calls, and that is inlined there."""

    def __init__(self, function: Callable[..., object], **options: object) -> None:
        super().__init__(function, **{**options, "forceinline": True, "no_cpython_wrapper": True})

    def add_overload(self, result: compiler.CompileResult) -> None:
        self.overloads[tuple(result.signature.args)] = result


def _jit(**options: object) -> Callable[[Callable[..., object]], Helper]:
    """How Numba compiles the built-in functions that it has written in Python, such as ``min``."""
    return lambda function: Helper(function, **options)


target_extension.dispatcher_registry[_Target] = Helper
target_extension.jit_registry[_Target] = _jit


@intrinsic
def prefetch(context: object, array: Type, index: Type) -> tuple[Signature, Callable[..., None]]:
    """What ``compile.prefetch`` compiles to: LLVM's own instruction, which it knows for every processor."""

    def generate(
        context: _TargetContext, builder: ir.IRBuilder, signature: Signature, args: tuple[ir.Value, ir.Value]
    ) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        instruction = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_writing, into_all_caches, of_data = map(cgutils.int32_t, (int(array.mutable), 3, 1))
        builder.call(instruction, [address, for_writing, into_all_caches, of_data])

    return numba.void(array, numba.uint64), generate


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Compiling makes so many objects that Python would search the whole heap for cycles, again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _file_name(function: Callable[..., object]) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}.nbc"


@global_compiler_lock
def load(function: Callable[..., object]) -> compiler.CompileResult | None:
    """A kernel's code, if the cache has it. The function's name stands for its source and its signature."""
    for contents in cache.read(_file_name(function)):
        with contextlib.suppress(Exception):  # A damaged file can raise anything. It will be replaced.
            return compiler.CompileResult._rebuild(_Descriptor.target_context, *pickle.loads(contents))
    return None


@global_compiler_lock
def compile_and_save(
    function: Callable[..., object], signature: tuple[Type, ...], options: dict[str, object]
) -> compiler.CompileResult:
    """Compile one signature of a kernel, and put it in the cache."""
    kernel = Compiler(function, **options)
    with target_extension.target_override(NAME), _no_garbage_collection():
        kernel.compile(signature)
    code = kernel.overloads[signature]
    if not code.library.has_dynamic_globals:  # Those are addresses in this process.
        cache.write(_file_name(function), serialize.dumps(code._reduce()))
    return code


def fingerprint() -> tuple[object, ...]:
    """All that shapes a kernel's machine code, besides its source and signature."""
    # The platform, processor and features: the host's, unless NUMBA_CPU_NAME names others.
    processor = _Descriptor.target_context.codegen().magic_tuple()
    versions = REVISION, sys.version, numba.__version__, llvm.llvm_version_info, np.__version__
    return versions, processor, numba.config.BOUNDSCHECK, int(numba.config.OPT)
