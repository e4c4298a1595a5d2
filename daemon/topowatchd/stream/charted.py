"""Which series show an alarm best."""

from collections.abc import Iterator

from topowatch.graph.cabling import Cabling
from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.signals import Series
from topowatchd.topology.model import Topology

MOST_SERIES = 8


def series_of(record: AlarmRecord, topology: Topology, cabling: Cabling | None) -> tuple[Series, ...]:
    """The cause first, then its largest effects. Ports are among them only if `cabling` has their values."""
    wanted = [*(_of_ports(record, cabling) if cabling else ()), *map(Series, _nodes(record, topology))]
    return tuple(dict.fromkeys(wanted))[:MOST_SERIES]


def _of_ports(record: AlarmRecord, cabling: Cabling) -> Iterator[Series]:
    for effect in record.effects:
        if effect.measure == "loss" and record.kind == "loss":
            yield Series(record.at[0] if len(record.at) == 1 or not record.interfaces else record.interfaces[0], "loss")
        elif (port := cabling.index.get(effect.name)) is not None:
            if effect.measure in ("errors", "discards"):
                yield Series(effect.name, effect.measure)
            elif _says_more(int(cabling.direction[port]), record, cabling):
                yield Series(effect.name, "out")


def _says_more(node: int, record: AlarmRecord, cabling: Cabling) -> bool:
    """Than its direction does, which a lone cable's port does not, nor one in a bundle that is dead throughout."""
    return node < 0 or (cabling.members[node] > 1 and cabling.directions[node] not in record.dropped_to_zero)


def _nodes(record: AlarmRecord, topology: Topology) -> Iterator[str]:
    cable = {"->".join(record.at), "->".join(reversed(record.at))}
    site = [node for node in record.nodes if node in cable]
    effects = [effect.name for effect in record.effects if effect.measure == "level"]
    return (node for node in (*site, *record.dropped_to_zero[:2], *effects, *record.nodes) if node in topology.columns)
