"""The search for sensors against trying every set, on graphs of 8 to 16 nodes."""

import click
import numpy as np

from support.graph_filters import sensor_cases, shares_of_optimum


def main():
    shares = np.array([share for case in sensor_cases(400, seed=1) for share in shares_of_optimum(*case, most=8)])
    click.echo(
        f"{len(shares):,} choices of 1 to 8 nodes: {np.mean(shares >= 0.98):.2%} within 2% of the optimum; "
        f"the worst reaches {shares.min():.1%}"
    )


if __name__ == "__main__":
    main()
