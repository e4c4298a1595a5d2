"""Tests for a path of correlations (Arias-Castro, Lugosi and Verzelen), and the limits of any such test."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from topowatch.path.bounds import LowerBound, lower_bound
    from topowatch.path.functions import (
        PathResult,
        SnapshotTest,
        likelihood_ratio_test,
        longest_run_test,
        pair_count_test,
    )

__all__ = [
    "LowerBound",
    "PathResult",
    "SnapshotTest",
    "likelihood_ratio_test",
    "longest_run_test",
    "lower_bound",
    "pair_count_test",
]


def __getattr__(name: str) -> object:
    # The options live in this package too, and reading a config should not wait for numba to load.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "bounds" if name in ("LowerBound", "lower_bound") else "functions"
    return getattr(import_module(f"{__name__}.{module}"), name)
