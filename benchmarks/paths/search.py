"""Does the pruned search find 98% of the exact one's alarms, and does any graph stall it?

Link scores are drawn directly. Each planted path is about as strong as the threshold, where pruning has most to lose.
"""

import time
from functools import partial

import click
import networkx as nx
import numpy as np

from support.paths import fat_tree
from topowatch import PairCount, PathScan
from topowatch.graph.network import Network
from topowatch.path import SnapshotTest
from topowatch.path.statistics import path_class
from topowatch.search.classes import hops_of
from topowatch.search.tails import normal_tail

THRESHOLD, GOAL = 10, 0.98
TAIL = normal_tail(12)
GRAPHS = {
    "4-regular, 1,000 nodes": partial(nx.random_regular_graph, 4, 1000, seed=0),
    "4-regular, 10,000 nodes": partial(nx.random_regular_graph, 4, 10_000, seed=0),
    "hubs, 1,000 nodes": partial(nx.barabasi_albert_graph, 1000, 2, seed=0),
    "hubs, 100,000 nodes": partial(nx.barabasi_albert_graph, 100_000, 2, seed=0),
    "fat tree, 720 nodes": partial(fat_tree, 24),
    "star, 100,000 nodes": partial(nx.star_graph, 99_999),
    "clique, 300 nodes": partial(nx.complete_graph, 300),
}


def agreement(network, trials, rng):
    """The exact search's alarms, those of them that the pruned one finds, and the exact searches that were capped."""
    pruned, exact = (path_class(network, PathScan(exact=exact)) for exact in (False, True))
    counts = np.zeros(3, int)
    for nodes in (3, 8, 12):
        for path in exact.sample(nodes, trials // 3, rng):
            needed = max(stretch.price for stretch in exact.stretches(path)) + THRESHOLD - 3
            scores = rng.standard_normal(len(network.keys), np.float32)
            scores[network.links(hops_of(path))] += np.sqrt(2 * needed / (nodes - 1))
            counts += *(paths.evidence(scores, 1.0, TAIL) > THRESHOLD for paths in (exact, pruned)), exact.capped
    return counts


def microseconds(call, inputs):
    call(inputs[0])
    start = time.thread_time()
    for one in inputs:
        call(one)
    return f"{(time.thread_time() - start) / len(inputs) * 1e6:,.0f}"


def costs(graph, network, rng):
    paths, quiet = path_class(network, PathScan()), rng.standard_normal((50, len(network.keys)), np.float32)
    snapshots, count = rng.standard_normal((5, len(graph))), SnapshotTest(graph, PairCount())

    def both_signs(scores):
        return paths.evidence(scores, 1.0, TAIL), paths.evidence(scores, -1.0, TAIL)

    windowed = (microseconds(both_signs, scores) for scores in (quiet, quiet + 5))
    return *windowed, *(microseconds(count, values) for values in (snapshots, 1 + snapshots / 1000))


@click.command(help=__doc__)
@click.option("--trials", default=600, show_default=True, help="A fifth as many above 30,000 links.")
@click.option("--seed", default=0, show_default=True)
def main(trials, seed):
    rng, totals = np.random.default_rng(seed), np.zeros(3, int)
    titles = "Graph | Alarms kept | Exact capped | Quiet, us | Trouble everywhere, us | Pair count, quiet and not, us"
    click.echo(f"| {titles} |\n" + "| --- " * 6 + "|")
    for name, make in GRAPHS.items():
        network = Network(graph := make())
        alarms, kept, capped = counts = agreement(network, trials // (5 if len(network.keys) > 30_000 else 1), rng)
        totals += counts
        row = "| {} | {} of {} | {} | {} | {} | {} and {} |"
        click.echo(row.format(name, kept, alarms, capped, *costs(graph, network, rng)))
    click.echo(f"Kept in all: {totals[1] / totals[0]:.1%}")
    raise SystemExit(int(totals[1] < GOAL * totals[0]))


if __name__ == "__main__":
    main()
