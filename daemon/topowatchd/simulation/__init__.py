"""Signals with known incidents, for `simulate`, the demo, tests and benchmarks."""

from topowatchd.simulation.faults import FAULT_KINDS, Fault, random_faults
from topowatchd.simulation.graphs import BACKBONE_FILE, backbone, small_world
from topowatchd.simulation.incidents import Incident, random_incidents
from topowatchd.simulation.ports import PortSimulator, cables_for
from topowatchd.simulation.signals import MODELS, Model, Simulator

__all__ = [
    "BACKBONE_FILE",
    "FAULT_KINDS",
    "MODELS",
    "Fault",
    "Incident",
    "Model",
    "PortSimulator",
    "Simulator",
    "backbone",
    "cables_for",
    "random_faults",
    "random_incidents",
    "small_world",
]
