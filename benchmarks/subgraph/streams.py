"""What the subgraph detector finds in a stream and how soon, and what it takes to set up on 100,000 nodes."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import click
import networkx as nx
import numpy as np

from support.graph_filters import changed, low_pass, small_world
from topowatch import Monitor, SubgraphScan, Suspect
from topowatch.subgraph import GraphFilter

TRIALS, ONSET, HORIZON, BUDGET = 20, 2000, 512, 10_000
MODES = {"estimated": (False, "learned"), "given": (True, "learned"), "given, raw values": (True, "standard-normal")}


def row(*cells):
    click.echo(f"| {' | '.join(map(str, cells))} |")


def header(*titles):
    click.echo()
    row(*titles)
    row(*["---"] * len(titles))


def trial(seed, given, baseline, suspected):
    """The delay until the changed link is named, and the alarms before the change."""
    rng, graph = np.random.default_rng(seed), small_world(200, seed)
    link = tuple(rng.choice(list(graph.edges if seed % 2 else nx.non_edges(graph))).tolist())
    suspect, taps = Suspect("s", **{"removed" if seed % 2 else "added": (link,)}), low_pass(graph)
    parts = (graph, ONSET), (changed(graph, suspect), HORIZON)
    signal = np.vstack([GraphFilter(it, taps).colour(rng.standard_normal((ticks, 200))) for it, ticks in parts])
    scan = SubgraphScan(taps=taps if given else None, suspects=(suspect,) * suspected)
    alarms = Monitor(graph, BUDGET, detectors=[scan], baseline=baseline).update(signal)
    fired = [alarm for alarm in alarms if alarm.state == "firing"]
    named = [alarm.tick - ONSET for alarm in fired if alarm.tick >= ONSET and set(link) in map(set, alarm.links)]
    return min(named, default=np.inf), sum(alarm.tick < ONSET for alarm in fired)


def delays():
    allowed = f"False alarms ({TRIALS * ONSET / BUDGET:g} allowed)"
    header("Taps", "Link listed as a suspect", f"Named within {HORIZON} ticks", "Median delay", allowed)
    for mode, (given, baseline) in MODES.items():
        for suspected in (False, True):
            delay, false = np.array([trial(seed, given, baseline, suspected) for seed in range(TRIALS)]).T
            named = f"{np.isfinite(delay).sum()} of {TRIALS}"
            row(mode, "yes" if suspected else "no", named, f"{np.median(delay):.0f}", int(false.sum()))


def set_up(hubs, case):
    size = 100_000
    graph = nx.barabasi_albert_graph(size, 2, seed=0) if hubs else nx.random_regular_graph(4, size, seed=0)
    taps = tuple(np.polynomial.polynomial.polypow([1, -0.36 if hubs else -0.08], 3).tolist())
    links = (500, 7000), (900, 80_000), (11_000, 31_000)
    scan = SubgraphScan(
        shift="normalised-laplacian" if hubs else "laplacian",
        taps=taps if case else None,
        suspects=(Suspect("s", added=links, taps=(1.01, *taps[1:]) if case == 2 else None),) if case else (),
    )
    began = time.process_time()
    Monitor(graph, detectors=[scan])
    return f"{time.process_time() - began:.0f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"


def set_ups():
    header("100,000 nodes", "Default", "Given taps and a suspect", "A suspect with other taps")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, hubs in (("4-regular expander", False), ("With hubs", True)):
            row(name, *pool.map(set_up, [hubs] * 3, range(3)))


if __name__ == "__main__":
    delays()
    set_ups()
