"""The decorators for compiled loops, and where their machine code is cached."""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from topowatch.numerics.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything except the assumption that there is no NaN, which is how missing values are written.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from (\w+)\.([\w.]+) import", re.MULTILINE)


def sources_of(module: Path) -> dict[Path, bytes]:
    """A module's source, and that of all that it imports from this package or its own, directly or not."""
    own = [folder for folder in module.parents if (folder / "__init__.py").exists()][-1:]
    packages = {folder.name: folder for folder in (_PACKAGE, *own)}
    sources: dict[Path, bytes] = {}
    waiting = [module]
    while waiting:
        if (path := waiting.pop()) not in sources:
            sources[path] = path.read_bytes()
            imports = _IMPORT.findall(sources[path].decode())
            waiting += [packages[top] / f"{name.replace('.', '/')}.py" for top, name in imports if top in packages]
    return sources


@cache
def _cache_directory(module: Path) -> str:
    """numba misses an edit to a callee or a constant in another file, so the name is a hash of all that is in reach."""
    digest = hashlib.sha256(b"".join(sources_of(module).values())).hexdigest()[:16]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(os.environ.get("NUMBA_CACHE_DIR") or os.path.join(user_cache, "topowatch"), digest)


def _compile(function: Function, **options: object) -> Function:
    # numba reads the setting as it decorates; other users of numba in this process keep theirs.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_directory(Path(function.__code__.co_filename))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
    finally:
        numba.config.CACHE_DIR = theirs


def kernel(function: Function) -> Function:
    """Compile a loop on first use. Sums may be reordered, the same way on every call."""
    return _compile(function, fastmath=_FAST_MATH)


def exact(function: Function) -> Function:
    """Compile a function whose arithmetic must be done just as it is written."""
    return _compile(function)


def inline(function: Function) -> Function:
    """Compile a small function into the kernels that call it."""
    return _compile(function, fastmath=_FAST_MATH, forceinline=True)


@kernel
def scratch(size: int) -> Floats:
    """Uninitialised float32 values for a kernel, starting on a cache line."""
    memory = np.empty(size + 16, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + size]
