"""Decorators that compile a kernel: inner functions that allocate nothing, and a cached entry."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba import njit, typeof
from numba.core.compiler import Compiler

from trainables.data.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])
#: The sources that any compiled function may use.
_SHARED = sorted(Path(__file__).parent.glob("*.py"))

# Disabling numba's runtime avoids reference counting. NaN and infinity must be preserved, so the
# only fast-math flag is the one that allows fused multiply-add.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "nogil": True,
}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
#: The longest wait for another process's compilation, as that process may have been suspended.
_WAIT_SECONDS = 120


class _Unaliased(Compiler):
    """Tells LLVM that arrays never overlap, which it would otherwise check before every loop."""

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()  # type: ignore[no-untyped-call]


_REORDERING = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "pipeline_class": _Unaliased}


def compiled(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, njit(**_INNER)(function))


def inlined(function: Function) -> Function:
    """Compile a function into its callers, so that its vectors stay in their registers."""
    return cast(Function, njit(**_INNER, forceinline=True)(function))


def entry(sources: Sequence[Path], reorders: bool = False) -> Callable[[Function], Function]:
    """Compile a function that Python calls, and cache it on disk. Its argument types are fixed.

    The function is recompiled when one of its `sources` changes. With `reorders`, the compiler may
    reorder floating-point operations, which lets plain loops use vector instructions. An array that
    such a function writes to must not overlap any of its other arguments.
    """
    options = _OPTIONS | (_REORDERING if reorders else {})

    def decorate(function: Function) -> Function:
        loaded: list[Callable[..., Any]] = []

        def call(*arguments: Any) -> Any:
            if not loaded:
                filed = _filed_by_content(function, sources)
                loaded.append(_loaded(filed, tuple(map(typeof, arguments)), options))
            return loaded[0](*arguments)  # Numba's type dispatch takes longer than a small pass.

        return cast(Function, call)

    return decorate


def _loaded(function: Function, signature: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Load or compile a function. A damaged cache causes a recompilation, not a failed fit."""
    folder = None
    try:
        dispatcher = njit(**options, cache=True)(function)
        folder = Path(dispatcher.stats.cache_path)
        with ExitStack() as stack:
            # When processes start together, one compiles and the others wait. Without `flock`, as
            # on some network disks, all of them compile, because a plain lock file would outlive a
            # killed process.
            with suppress(OSError):  # A timeout is an OSError too.
                lock = FileLock(folder / "compiling.lock", _WAIT_SECONDS, fallback_to_soft=False)
                stack.enter_context(lock)
            return dispatcher.compile(signature)
    except Exception:
        for path in folder.glob(f"*{function.__qualname__}*") if folder else ():
            with suppress(OSError):
                path.unlink()
        return njit(**options)(function).compile(signature)


def _filed_by_content(function: Function, sources: Sequence[Path]) -> Function:
    """Make numba's cache of a function depend on the content of all of the kernel's sources.

    Numba caches a function by its name and file, and recompiles only when that one file changes. It
    would miss changes in other files, and would recompile for every copy of the package, such as
    the copy that each cluster job uploads. So a checksum of all sources is added to the function's
    name, and its file is replaced by a fixed file in the user's cache folder.
    """
    contents = [path.read_bytes() for path in (*sources, *_SHARED)]
    checksum = zlib.crc32(b"".join([numba.__version__.encode(), *contents]))
    function.__qualname__ = f"{function.__name__}_{checksum:08x}"
    with suppress(OSError):  # On failure, numba caches beside the package instead.
        anchor = cache_folder() / "kernel" / "anchor.py"
        anchor.parent.mkdir(parents=True, exist_ok=True)
        anchor.open("a").close()
        function.__code__ = function.__code__.replace(co_filename=str(anchor))
    return function
