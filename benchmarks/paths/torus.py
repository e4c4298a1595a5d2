"""Corollaries 1 and 2 of the path paper: risk against psi on the 3-D torus, for each test and for any test.

Paths have k nodes and the torus has side k. Risk is the chance of a false alarm plus that of a miss, on one snapshot.
"""

from pathlib import Path

import click
import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from support.paths import correlate
from topowatch import LikelihoodRatio, LongestRun, PairCount
from topowatch.path import LowerBound, SnapshotTest

SIDES = (6, 12, 24)
CORRELATIONS = (0.9, 0.97, 0.99, 0.997, 0.999, 0.9999, 1 - 1e-5, 1 - 1e-6)
NEARLY_ONE = tuple(1 - 10.0**-power for power in (8, 10, 11, 12, 13, 14, 15))
WEAK = np.linspace(0.01, 0.4, 79)
FIGURE = Path(__file__).parents[2] / "docs" / "images" / "torus.png"


def torus(side):
    """Node (x, y, z) has the number (x side + y) side + z."""
    numbers, graph = np.arange(side**3).reshape(side, side, side), nx.empty_graph(side**3)
    for axis in range(3):
        graph.add_edges_from(zip(numbers.ravel().tolist(), np.roll(numbers, 1, axis).ravel().tolist(), strict=True))
    return graph


def oriented_paths(side, known, count, rng):
    """Each step goes up one of the axes, as in the paper's prior, so the paths avoid themselves."""
    moves = np.eye(3, dtype=int)[rng.integers(3, size=(count, side))]
    moves[:, 0] = 0 if known else rng.integers(side, size=(count, 3))
    return moves.cumsum(axis=1) % side @ [side**2, side, 1]


def risks(graph, side, known, trials, rng):
    """For each test, its correlations and the risk at each."""
    where = {"shortest": side, "longest": side, "sign": "positive", "starts": (0,) if known else ()}

    def rejections(test, psi):
        paths = oriented_paths(side, known, trials, rng)
        return np.mean([test(correlate(rng.standard_normal(len(graph)), path, psi)).rejected for path in paths])

    def curve(options, correlations):
        test, found = SnapshotTest(graph, options), []
        false_alarms = rejections(test, 0.0)
        for psi in correlations:
            # Power only grows with psi, so a test that has twice missed nothing is not run again.
            found.append(1.0 if found[-2:] == [1, 1] else rejections(test, psi))
        return [false_alarms + 1 - power for power in found]

    told = [curve(LikelihoodRatio(psi=(psi,), **where), [psi])[0] for psi in CORRELATIONS]
    return {
        "Likelihood ratio, psi known": (CORRELATIONS, told),
        "Likelihood ratio, grid of psi": (CORRELATIONS, curve(LikelihoodRatio(**where), CORRELATIONS)),
        "Pair count": (CORRELATIONS, curve(PairCount(**where), CORRELATIONS)),
        "Longest run": (CORRELATIONS, curve(LongestRun(**where), CORRELATIONS)),
        "Pair count, Proposition 1": (NEARLY_ONE, curve(PairCount(reference=True, **where), NEARLY_ONE)),
    }


def bounds(side, known, rng):
    bound = LowerBound(np.unique(oriented_paths(side, known, 100 if known else side**2 * 4, rng), axis=0))
    return {
        "No test is lower: second moment": (WEAK, [bound.second_moment(psi) for psi in WEAK]),
        "No test is lower: Theorem 1": (WEAK, [bound.theorem_1(psi) for psi in WEAK]),
    }


def log_odds(psi):
    return np.log10(np.divide(psi, np.subtract(1, psi)))


def half_risk(correlations, values):
    """Where a falling curve passes 1/2, as text."""
    odds = 10 ** np.interp(-0.5, -np.minimum.accumulate(values), log_odds(correlations), np.nan, np.nan)
    if np.isnan(odds):
        return "out of range"
    return f"{odds / (1 + odds):.4f}" if odds < 5000 else f"1 - {1 / (1 + odds):.0e}"


@click.command(help=__doc__)
@click.option("--trials", default=100, show_default=True, help="For each point.")
@click.option("--seed", default=0, show_default=True)
@click.option("--figure", "file", default=FIGURE, type=Path)
def main(trials, seed, file):
    rng, figure = np.random.default_rng(seed), Figure(figsize=(12, 6.5), layout="constrained")
    panels = figure.subplots(2, len(SIDES), sharex=True, sharey=True)
    for known, row in zip((True, False), panels, strict=True):
        for side, panel in zip(SIDES, row, strict=True):
            title = f"{'Known' if known else 'Unknown'} start, k = {side}"
            limits = bounds(side, known, rng)
            for (name, (psi, risk)), style in zip(limits.items(), ("-", ":"), strict=True):
                panel.fill_between(log_odds(psi), risk, color="0.5", alpha=0.2, linewidth=0)
                panel.plot(log_odds(psi), risk, style, color="0.2", label=name)
            curves = risks(torus(side), side, known, trials, rng)
            for (name, (psi, risk)), marker in zip(curves.items(), "osD^v", strict=True):
                panel.plot(log_odds(psi), risk, marker=marker, markersize=3, label=name)
            panel.set_title(f"{title} (Corollary {1 if known else 2})", fontsize=11)
            panel.set_xticks([-2, 0, 2, 6, 10, 14], ["0.01", "0.5", "0.99", *(f"$1-10^{{-{n}}}$" for n in (6, 10, 14))])
            panel.grid(alpha=0.3)
            click.echo(f"{title}: " + "; ".join(f"{name} {half_risk(*it)}" for name, it in (limits | curves).items()))
        row[0].set_ylabel("risk: false alarm + miss")
    for panel in panels[1]:
        panel.set_xlabel("correlation psi, on a log-odds scale")
        panel.tick_params(axis="x", labelsize=8)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(file, dpi=100)


if __name__ == "__main__":
    main()
