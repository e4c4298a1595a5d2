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
    from topowatch.path.planning import Plan

__all__ = [
    "LowerBound",
    "PathResult",
    "Plan",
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
    module = {"LowerBound": "bounds", "lower_bound": "bounds", "Plan": "planning"}.get(name, "functions")
    return getattr(import_module(f"{__name__}.{module}"), name)
