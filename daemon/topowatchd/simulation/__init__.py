"""Signals with known incidents, for `simulate`, the demo, tests and benchmarks."""

from topowatchd.simulation.graphs import BACKBONE_FILE, backbone, small_world
from topowatchd.simulation.incidents import Incident, random_incidents
from topowatchd.simulation.signals import MODELS, Model, Simulator

__all__ = ["BACKBONE_FILE", "MODELS", "Incident", "Model", "Simulator", "backbone", "random_incidents", "small_world"]
