"""Tests for a change in the graph behind a signal (Chepuri and Leus)."""

from importlib import import_module
from typing import TYPE_CHECKING

from topowatch.subgraph.hypothesis import Suspect
from topowatch.subgraph.options import SubgraphScan

if TYPE_CHECKING:
    from topowatch.subgraph.fitting import Fit, fit_filter
    from topowatch.subgraph.quadratic_test import GraphFilter, QuadraticTest
    from topowatch.subgraph.sensors import SensorChoice, choose_sensors

__all__ = [
    "Fit",
    "GraphFilter",
    "QuadraticTest",
    "SensorChoice",
    "SubgraphScan",
    "Suspect",
    "choose_sensors",
    "fit_filter",
]


def __getattr__(name: str) -> object:
    # Reading a config needs the options only, and should not wait for numba to load.
    if name in __all__:
        for module in ("quadratic_test", "fitting", "sensors"):
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
