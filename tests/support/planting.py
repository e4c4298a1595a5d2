"""Small signals with known incidents, for tests of the statistics. Nodes are column numbers."""

import networkx as nx
import numpy as np
from scipy.signal import lfilter


def ring(size=60):
    """Each node joined to the next two, so that consecutive numbers form a path."""
    return nx.circulant_graph(size, [1, 2])


def noise(ticks, size=60, seed=0):
    return np.random.default_rng(seed).standard_normal((ticks, size))


def loads(ticks, graph, seed=0, day=288):
    """Positive, with a daily cycle, memory, heavy tails, correlated neighbours and unlike scales."""
    rng, size = np.random.default_rng(seed), len(graph)
    shocks = rng.standard_t(4, (ticks, size)) @ (np.eye(size) + 0.25 * nx.to_numpy_array(graph))
    cycle = np.sin(2 * np.pi * np.arange(ticks)[:, None] / day + rng.uniform(0, 1, size))
    return 10 ** rng.uniform(1, 9, size) * np.exp(0.5 * cycle + 0.02 * lfilter([1], [1, -0.85], shocks, axis=0))


def add_flow(signal, nodes, start, stop, strength=2.0, seed=1):
    """Add one fluctuating flow, `strength` times each node's own noise, in place."""
    nodes = list(nodes)
    own = np.nanmedian(np.abs(np.diff(signal[:, nodes], axis=0)), axis=0) / 0.954
    signal[start:stop, nodes] += strength * own * np.random.default_rng(seed).standard_normal((stop - start, 1))
    return signal


def fired(alarms):
    return [alarm for alarm in alarms if alarm.state == "firing"]


def resolved(alarms):
    return [alarm for alarm in alarms if alarm.state == "resolved"]


def names(alarm, nodes):
    """Whether most of the alarm's nodes, and at least three, are among `nodes`."""
    return len(set(alarm.nodes) & set(nodes)) >= max(3, len(alarm.nodes) / 2)
