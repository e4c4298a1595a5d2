"""`Monitor.update`, beside the streaming detectors of PySAD and river."""

import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from benchmarks.speed.graphs import GRAPHS, SIZES, regular
from benchmarks.speed.table import row, table

from topowatch import Monitor

BUDGET = 1e6
WARM_UP = 1024
TIMED = 512
CHUNK = 64


def noise(size, ticks, rng):
    """Chunks of rows, between 0 and 1 as river needs."""
    for _ in range(ticks // CHUNK):
        yield rng.standard_normal((CHUNK, size)) / 12 + 0.5


def seconds_each(step, items):
    seconds = []
    for item in items:
        began = time.perf_counter()
        step(item)
        seconds.append(time.perf_counter() - began)
    return seconds


def peers():
    """All take each chunk in turn, so that a busy moment of the machine falls on all alike."""
    from pysad.models import LODA
    from river.anomaly import HalfSpaceTrees

    table("Microseconds a snapshot, one snapshot a call", "Nodes", "LODA", "HalfSpaceTrees", "path", "default")
    for size in SIZES:
        graph, trees, names = regular(size), HalfSpaceTrees(seed=0), [f"n{node}" for node in range(size)]

        def half_space_trees(values, trees=trees, names=names):
            named = dict(zip(names, values.tolist(), strict=True))
            trees.score_one(named)
            trees.learn_one(named)

        monitors = Monitor(graph, BUDGET, detectors=["path"]), Monitor(graph, BUDGET)
        steps = [LODA().fit_score_partial, half_space_trees, *(monitor.update for monitor in monitors)]
        with warnings.catch_warnings(action="ignore"):
            chunks = noise(size, WARM_UP + 2 * TIMED, np.random.default_rng(0))
            costs = np.array([[np.mean(seconds_each(step, rows)) for step in steps] for rows in chunks])
        loda, river, *ours = 1e6 * costs[WARM_UP // CHUNK :].mean(axis=0)
        row(f"{size:,}", f"{loda:,.0f}", f"{river:,.0f}", *(f"{us:,.0f} ({min(loda, river) / us:.1f}x)" for us in ours))


def resident_megabytes(field, process="self"):
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def one_case(kind, size):
    """Runs in a process of its own, for the sake of its memory figures."""
    rng, small = np.random.default_rng(0), regular(20)
    rehearsal = rng.standard_normal((1200, 20))
    rehearsal[1000:, :8] += 3 * rng.standard_normal((200, 1))
    Monitor(small).update(rehearsal)
    graph = GRAPHS[kind](size)
    size, before = len(graph), resident_megabytes("VmRSS")
    began = time.perf_counter()
    monitor = Monitor(graph, BUDGET)
    set_up = time.perf_counter() - began
    for rows in noise(size, WARM_UP, rng):
        monitor.update(rows)
    batched = np.mean(seconds_each(monitor.update, noise(size, TIMED, rng))) / CHUNK
    learned = monitor.export_state()

    def timed(disturb):
        """Each tick's least time over three runs from the same state, which leaves out the machine's own hiccups."""
        runs = []
        for _ in range(3):
            monitor.restore_state(learned)
            draw = np.random.default_rng(1)
            chunks = (disturb(rows, draw) for rows in noise(size, TIMED, draw))
            runs.append(np.concatenate([seconds_each(monitor.update, rows) for rows in chunks]))
        return np.min(runs, axis=0), len(monitor.open_alarms)

    walk = [size - 1]
    while len(walk) < 6 and (onward := [node for node in graph[walk[-1]] if node not in walk]):
        walk.append(max(onward, key=graph.degree))

    def one_path(rows, draw):
        rows[:, walk] += draw.standard_normal((CHUNK, 1)) / 6
        return rows

    quiet, _ = timed(lambda rows, draw: rows)
    local, local_alarms = timed(one_path)
    wide, wide_alarms = timed(lambda rows, draw: rows + draw.standard_normal((CHUNK, 1)) / 8)
    assert local_alarms and wide_alarms, "an incident that raises no alarm times nothing"
    state, peak = sum(array.nbytes for array in learned.values()) / 2**20, resident_megabytes("VmHWM")
    micros = (f"{1e6 * seconds:,.0f}" for seconds in (quiet.mean(), batched, local.mean(), wide.mean()))
    memory = f"{state:,.1f}", f"{peak - before:,.0f}", f"{peak:,.0f}"
    return f"{size:,}", f"{set_up:.2f}", *micros, f"{wide.max() / quiet.max():.1f}x", *memory


def monitor():
    table(
        "The default detectors: microseconds a snapshot, and megabytes",
        *("Graph", "Nodes", "Set-up, s", "Quiet", "Quiet, by batch", "One incident", "Network-wide"),
        *("Slowest, against quiet", "State", "Growth of process", "Peak of process"),
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for kind in GRAPHS:
            for size in SIZES:
                row(kind, *fresh.submit(one_case, kind, size).result())
