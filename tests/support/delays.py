"""Delays of a real monitor on the path paper's incidents, to hold forecasts against."""

import numpy as np

from support.paths import correlate, random_path
from topowatch import Monitor


def simulated_delay(graph, nodes, psi, trials, longest, history=2048, seed=0, path=None, **options):
    """The median ticks from onset to the first alarm on the path, or infinity past `longest`.

    All trials go on from one quiet history, so that each costs only its own ticks.
    """
    rng, monitor, delays = np.random.default_rng(seed), Monitor(graph, **options), []
    monitor.update(rng.standard_normal((history, len(graph))))
    while monitor.open_alarms:
        monitor.update(rng.standard_normal((1024, len(graph))))
    state = monitor.export_state()
    for _trial in range(trials):
        monitor, planted = Monitor(graph, **options), path or random_path(graph, nodes, rng)
        monitor.restore_state(state)
        monitor.update(rng.standard_normal((rng.integers(64, 192), len(graph))))
        onset, ticks = monitor.tick, []
        while not ticks and monitor.tick - onset < longest:
            alarms = monitor.update(correlate(rng.standard_normal((32, len(graph))), planted, psi))
            ticks = [alarm.tick for alarm in alarms if alarm.state == "firing" and set(alarm.nodes) & set(planted)]
        delays.append(ticks[0] - onset if ticks else np.inf)
    return float(np.median(delays))
