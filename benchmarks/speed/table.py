"""Results are printed as Markdown, a row at a time."""

import click


def row(*cells):
    click.echo(f"| {' | '.join(map(str, cells))} |")


def table(title, *columns):
    click.echo(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
