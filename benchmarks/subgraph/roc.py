"""The subgraph paper's experiment: 50 nodes in four communities, four taps in the Laplacian, 2,000 trials.

The paper prints neither its graph nor its taps, so this takes one filter that sharpens and one that smooths.
"""

from itertools import combinations
from pathlib import Path

import click
import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from support.graph_filters import changed, draw, low_pass
from topowatch.subgraph import GraphFilter, Suspect

SIZES = (13, 13, 12, 12)
TRIALS = 2000
FIGURE = Path(__file__).parents[2] / "docs" / "images" / "roc.png"


def communities(rng):
    """The communities form a chain; the suspect links those that are not yet linked."""
    graph = nx.Graph(nx.random_partition_graph(SIZES, 0.4, 0, seed=1))
    groups = [sorted(group) for group in graph.graph["partition"]]
    bridges = {(a, b): (int(rng.choice(groups[a])), int(rng.choice(groups[b]))) for a, b in combinations(range(4), 2)}
    graph.add_edges_from(bridges.pop((a, a + 1)) for a in range(3))
    return graph, Suspect("bridges", added=tuple(bridges.values()))


def curve(null, other):
    thresholds = np.sort(np.concatenate([null, other, [np.inf]]))[::-1]
    return [(values >= thresholds[:, None]).mean(axis=1) for values in (null, other)]


def main():
    rng = np.random.default_rng(0)
    graph, suspect = communities(rng)
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    click.echo("| Filter | Test | Area under the curve | False alarms at the 1% threshold | Found |")
    click.echo("| --- | --- | --- | --- | --- |")
    filters = {"Taps 1, 1/2, 1/4, 1/8": (1, 0.5, 0.25, 0.125), "Low-pass": low_pass(graph)}
    for axes, (title, taps) in zip(figure.subplots(1, 2), filters.items(), strict=True):
        usual = GraphFilter(graph, taps)
        signals = draw(graph, taps, TRIALS, rng), draw(changed(graph, suspect), taps, TRIALS, rng)
        tests = {
            "Neyman-Pearson (5)": usual.neyman_pearson(suspect),
            "Locally most powerful (8)": usual.locally_most_powerful(suspect),
            "Blind (9)": usual.blind(),
        }
        for (name, test), style in zip(tests.items(), ("-", "--", "-."), strict=True):
            null, other = map(test.statistic, signals)
            false, found = curve(null, other)
            area, threshold = np.trapezoid(found, false), test.threshold(0.01)
            axes.plot(false, found, style, label=name)
            rates = f"{(null > threshold).mean():.1%} | {(other > threshold).mean():.1%}"
            click.echo(f"| {title} | {name} | {area:.3f} | {rates} |")
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.set(title=title, xlabel="Probability of a false alarm", ylabel="Probability of detection")
        axes.legend(loc="lower right")
    figure.savefig(FIGURE, dpi=110)


if __name__ == "__main__":
    main()
