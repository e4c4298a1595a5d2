"""Tests for a path of correlations (Arias-Castro, Lugosi and Verzelen), and the limits of any such test."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from topowatch.path.bounds import LowerBound, lower_bound
    from topowatch.path.snapshot_tests import (
        PathResult,
        SnapshotTest,
        likelihood_ratio_test,
        longest_run_test,
        pair_count_test,
    )
    from topowatch.planning.plan import Plan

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

_MODULES = dict.fromkeys(__all__, "topowatch.path.snapshot_tests") | {
    "LowerBound": "topowatch.path.bounds",
    "lower_bound": "topowatch.path.bounds",
    "Plan": "topowatch.planning.plan",
}


def __getattr__(name: str) -> object:
    # The options live in this package too, and reading a config should not wait for numba to load.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
