"""The decorators for compiled loops, and where their machine code is cached."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from topowatch.numerics.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything except the assumption that there is no NaN, which is how missing values are written.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def _cache_directory() -> str:
    """numba misses an edit to a callee in another file, so the directory is named after all kernel sources."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    digest = hashlib.sha256(b"".join(source for source in sources if b"numba" in source or b".kernels" in source))
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(
        os.environ.get("NUMBA_CACHE_DIR") or os.path.join(user_cache, "topowatch"), digest.hexdigest()[:16]
    )


_CACHE = _cache_directory()


def _compile(function: Function, **options: object) -> Function:
    # numba reads the setting as it decorates; other users of numba in this process keep theirs.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
    finally:
        numba.config.CACHE_DIR = theirs


def kernel(function: Function) -> Function:
    """Compile a loop on first use. Sums may be reordered, the same way on every call."""
    return _compile(function, fastmath=_FAST_MATH)


def inline(function: Function) -> Function:
    """Compile a small function into the kernels that call it."""
    return _compile(function, fastmath=_FAST_MATH, forceinline=True)


@kernel
def scratch(size: int) -> Floats:
    """Uninitialised float32 values for a kernel, starting on a cache line."""
    memory = np.empty(size + 16, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + size]
