"""Numba's compiler, without the work that kernels do not need. This halves the time of a first run.

Left to itself, numba optimises every function and makes machine code of it, and does both again in each
function that calls it. Here each piece of code is optimised once, in the kernel that it belongs to.
These are numba's internals, so pyproject.toml allows only the releases that have been tested.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

KERNEL_MARK = "_kernel_"  # in the qualified name of every kernel
# These serve closures, comprehensions and array expressions, which kernels do not have.
_NEEDLESS_PASSES = (InlineClosureLikes, NopythonRewrites)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        # Numba's passes on single functions only prune reference counts, and kernels keep none.
        module.data_layout = self._codegen._data_layout


class _KernelLibrary(_Library):
    """The code of a kernel. Kernels that it calls are already optimised, so they are linked in last."""

    def __init__(self, codegen: Any, name: str, unrolls: bool) -> None:
        super().__init__(codegen, name)
        self._unrolls = unrolls
        self._called_kernels: dict[Any, None] = {}

    def add_linking_library(self, library: Any) -> None:
        if KERNEL_MARK in library.name and not isinstance(library, _SubroutineLibrary):
            self._called_kernels[library] = None
        else:
            super().add_linking_library(library)

    def _optimize_final_module(self) -> None:
        # Higher levels and interleaved loops take longer to compile, and make no kernel faster.
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.slp_vectorization = True, False
        options.loop_unrolling, options.loop_interleaving = self._unrolls, False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)
        for library in self._called_kernels:
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)


class _SubroutineLibrary(_Library):
    """The code of a function that only kernels call. It is kept as it is, for them to link and optimise."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM makes no machine code for these
        super()._finalize_final_module()


class Pipeline(Compiler):
    """The `pipeline_class` of kernels and their subroutines."""

    unrolls = True

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [entry for entry in pipeline.passes if entry[0] not in _NEEDLESS_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        state, codegen = self.state, self.state.targetctx.codegen()
        if state.flags.no_cpython_wrapper:
            state.library = _SubroutineLibrary(codegen, function.__qualname__)
        else:
            state.library = _KernelLibrary(codegen, function.__qualname__, self.unrolls)
        state.library.enable_object_caching()
        return super().compile_extra(function)


class CompactPipeline(Pipeline):
    """Unrolls no loops, which halves the time to make machine code."""

    unrolls = False
