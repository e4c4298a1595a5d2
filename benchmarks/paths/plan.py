"""Are the delays that `topowatch plan` forecasts within 30% of a real monitor's, on three unlike topologies?"""

import click
import networkx as nx

from support.delays import simulated_delay
from support.paths import fat_tree, numbered
from topowatch.path import Plan
from topowatchd.simulation import backbone

CELLS = ((2, 0.5), (4, 0.3), (4, 0.8), (8, 0.2), (8, 0.3), (12, 0.15), (12, 0.5))
ALLOWED = 0.3


@click.command(help=__doc__)
@click.option("--trials", default=60, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(trials, seed):
    cases = {
        "backbone, 30 nodes": (numbered(backbone()), {"false_alarm_every": 60_000}),
        "hubs, 500 nodes": (nx.barabasi_albert_graph(500, 2, seed=seed), {"baseline": "standard-normal"}),
        "fat tree, 180 nodes": (fat_tree(12), {"false_alarm_every": 1e6, "detectors": ["path"]}),
    }
    click.echo("| Nodes, correlation | " + " | ".join(f"{nodes}, {psi}" for nodes, psi in CELLS) + " |")
    click.echo("| --- " * (len(CELLS) + 1) + "|")
    worst = 0.0
    for name, (graph, options) in cases.items():
        plan, cells = Plan(graph, **options), []
        for nodes, psi in CELLS:
            forecast = plan.delay(nodes, psi)
            simulated = simulated_delay(graph, nodes, psi, trials, plan.horizon, 3072, seed, **options)
            worst = max(worst, abs(forecast / simulated - 1) if forecast != simulated else 0)
            cells.append(f"{forecast:.0f} / {simulated:.0f}")
        click.echo(f"| {name} | {' | '.join(cells)} |")
    click.echo(f"Forecast / simulated median delay in ticks. The largest error is {worst:.0%}.")
    raise SystemExit(worst > ALLOWED)


if __name__ == "__main__":
    main()
