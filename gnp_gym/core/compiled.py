"""How this project compiles: numba's options, a cache that never goes stale, and templates.

Kernels allocate nothing and check no bounds. Python makes their arrays and checks their input.
A function is compiled again for each constant that it is called with, unless that is cast: `int64(4)`.
"""

import contextlib
import functools
import gc
import hashlib
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from gnp_gym.core.pipeline import KERNEL_MARK, CompactPipeline, Pipeline
from gnp_gym.core.sources import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

VECTOR = 32  # lanes in the widest vector instruction

# Without numba's runtime there is no reference counting, which would cost more than most kernels do.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_CHECKS_BOUNDS = bool(numba.config.BOUNDSCHECK)


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """Kernels rely on machine integers and are wrong as plain Python, so NUMBA_DISABLE_JIT spares them.

    The garbage collector is paused too. It would take a tenth of the time, and free little.
    """
    with global_compiler_lock:
        disabled, collecting = numba.config.DISABLE_JIT, gc.isenabled()
        numba.config.DISABLE_JIT = False
        gc.disable()
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled
            if collecting:
                gc.enable()


def _compiled(function: Callable[..., Any], pipeline: type[Pipeline] = Pipeline, **options: Any) -> Any:
    with _compiling():
        dispatcher = numba.njit(pipeline_class=pipeline, **_OPTIONS, **options)(function)
    dispatcher.compile = _compiling()(dispatcher.compile)
    return dispatcher


def kernel(function: Function, nogil: bool = True, pipeline: type[Pipeline] = Pipeline) -> Function:
    """Compile a function at its first call, and keep the machine code on disk if a folder can be written."""
    # Numba notices edits to the defining file alone, but it names cache files after the function.
    function.__qualname__ += KERNEL_MARK + source_digest(function.__module__) + "_checked" * _CHECKS_BOUNDS
    dispatcher = _compiled(function, pipeline, nogil=nogil)
    with contextlib.suppress(RuntimeError):  # numba found no folder that it can write to
        dispatcher.enable_caching()
    return dispatcher


def compact_kernel(function: Function, nogil: bool = True) -> Function:
    """A kernel that compiles sooner, for code that spends little of its time in short loops of its own."""
    return kernel(function, nogil, CompactPipeline)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. With no entry from Python, it compiles sooner."""
    return _compiled(function, no_cpython_wrapper=True)


def inline(function: Function) -> Function:
    """A subroutine that is copied into the loops that call it."""
    return _compiled(function, forceinline=True, no_cpython_wrapper=True)


@functools.cache
def inlined(compiled: Any) -> Callable[..., Any]:
    """A kernel as an `inline` subroutine, so that a caller's constants can simplify it."""
    return inline(compiled.py_func)


def section(function: Function) -> Function:
    """A part of one kernel that is pasted into it. If it takes many arrays, that compiles sooner."""
    return _compiled(function, inline="always")


@inline
def whole_vectors(count: int, lanes: int) -> int:
    """`count` rounded up to whole vectors, within `lanes`. A loop over that many has no slow scalar tail."""
    return 1 if count == 1 else min((count + VECTOR - 1) & -VECTOR, lanes)


@functools.cache
def bind(template: Function, nogil: bool = True, **parts: Callable[..., Any]) -> Function:
    """The kernel that `template` becomes when the given kernels stand for its global names.

    Numba cannot cache a kernel that takes other kernels as arguments; it can cache this one.
    A kernel that takes under a microsecond is faster without `nogil`, which lets other threads run.
    """
    bound = types.FunctionType(template.__code__, template.__globals__ | parts)
    names = " ".join(
        f"{name}={part.__module__}.{part.__qualname__}@{source_digest(part.__module__)}"
        for name, part in sorted(parts.items())
    )
    bound.__qualname__ += "_" + hashlib.sha256(f"{nogil} {names}".encode()).hexdigest()[:8]
    return compact_kernel(bound, nogil)  # type: ignore[return-value]


def _kind(value: Any) -> Any:
    """A key that settles numba's type of a value, and takes a twentieth of the time to find."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_kind, value)) if isinstance(value, tuple) else type(value)


_entry_points: dict[Hashable, Callable[..., Any]] = {}


def entry_point(
    compiled: Any, arguments: tuple[Any, ...], varying: tuple[Any, ...] | None = None
) -> Callable[..., Any]:
    """A kernel's machine code for arguments of exactly these types. Calls skip numba's type lookup.

    If some arguments always have the same types for this kernel, `varying` can list the others.
    """
    if (key := (compiled, _kind(arguments if varying is None else varying))) not in _entry_points:
        _entry_points[key] = compiled.compile(tuple(map(compiled.typeof_pyval, arguments)))
    return _entry_points[key]
