"""numba's compiler, without the work that it would repeat.

numba optimises every function that a kernel calls and makes machine code of it, and then does both
again at each level of the calls. Here only a function that Python can call has machine code.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary

from latentscale.memory import uncollected

_WRAPPER = "_ZN7cpython"  # starts the name of the function that unpacks Python's arguments


class _KernelCode(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """A light pass. numba's own is heavier, and is set up anew for each declaration."""
        ll_module.data_layout = self._codegen._data_layout
        for function in ll_module.functions:
            if not function.is_declaration and not function.name.startswith(_WRAPPER):
                passes, builder = self._codegen._function_pass_manager(opt=1)
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        """Vectorise loops, but do not unroll them: that doubles the code, and gains no speed."""
        options = binding.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.slp_vectorization = True, False
        options.loop_unrolling = options.loop_interleaving = False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class _LinkedCode(_KernelCode):
    """LLVM's form of a function, for the kernels that call it to link in."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        """The kernel's own passes do that."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


@contextmanager
def making(codegen: Any, code: type = JITCodeLibrary) -> Iterator[None]:
    """Have numba make this kind of code; by default its own, which Python can call."""
    before, codegen._library_class = codegen._library_class, code
    try:
        yield
    finally:
        codegen._library_class = before


class Pipeline(compiler.Compiler):
    """Compiles one of our functions, and those of numba's own that it calls."""

    def compile_extra(self, func: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        code = _LinkedCode if self.state.flags.no_cpython_wrapper else _KernelCode
        self.state.library = code(codegen, func.__qualname__)
        self.state.library.enable_object_caching()
        with making(codegen, _LinkedCode), uncollected():
            return super().compile_extra(func)
