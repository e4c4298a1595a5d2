"""Time every feature through every interface. Run it on a quiet machine: `make bench`, or `make bench ONLY=peers`."""

import click
from benchmarks.speed import commands, counters, kafka, library, upkeep

ON_ONE_CORE = {
    section.__name__: section
    for section in (
        library.peers,
        library.monitor,
        upkeep.upkeep,
        commands.commands,
        commands.start_up,
        counters.long_csv,
        counters.prometheus,
        counters.ports,
    )
}


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice([*ON_ONE_CORE, *kafka.CASES]))
def main(sections):
    for name in sections or [*ON_ONE_CORE, *kafka.CASES]:
        if name in ON_ONE_CORE:
            with kafka.on_core(0):
                ON_ONE_CORE[name]()
        else:
            click.echo(f"\n## Kafka to alarm: {name}\n")
            kafka.run(name)


if __name__ == "__main__":
    main()
