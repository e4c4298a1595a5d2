"""Time every feature through every interface. Run it on a quiet machine: `make bench`, or `make bench ONLY=peers`."""

import click
from benchmarks.speed import cabled, commands, counters, kafka, library, upkeep
from benchmarks.speed.rig import on_core, rig

ON_ONE_CORE = (
    library.peers,
    library.monitor,
    cabled.cabling,
    upkeep.upkeep,
    commands.commands,
    commands.start_up,
    counters.long_csv,
    counters.prometheus,
    counters.ports,
)
WITH_BROKER = (
    cabled.port_polls,
    kafka.packed_floats,
    kafka.named_values,
    kafka.collectors,
    kafka.replicas,
    kafka.many_streams,
)
SECTIONS = {section.__name__: section for section in (*ON_ONE_CORE, *WITH_BROKER)}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(SECTIONS))
def main(names):
    for name in names or SECTIONS:
        click.echo(f"\n# {name}")
        if SECTIONS[name] in ON_ONE_CORE:
            with on_core(0):
                SECTIONS[name]()
        else:
            with rig() as broker:
                SECTIONS[name](broker)


if __name__ == "__main__":
    main()
