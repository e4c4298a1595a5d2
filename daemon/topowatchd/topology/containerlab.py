"""A containerlab topology file."""

from pathlib import Path

import msgspec
import yaml

from topowatchd.errors import InputError
from topowatchd.text.files import clean
from topowatchd.topology.foreign import not_a_topology
from topowatchd.topology.wiring import Cable, Wiring


class _Endpoint(msgspec.Struct):
    node: str | int
    interface: str | int


class _Link(msgspec.Struct):
    endpoints: list[str | _Endpoint] = []


class _Topology(msgspec.Struct):
    nodes: dict[str | int, object]
    links: list[_Link] | None = None


def read_containerlab(path: Path, text: str) -> Wiring:
    try:
        data = yaml.safe_load(text)
        if not isinstance(data, dict) or "topology" not in data:
            raise not_a_topology(path, "YAML, but not containerlab's, a format")
        topology = msgspec.convert(data["topology"], _Topology)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path}: not a valid containerlab file: {' '.join(str(error).split())[:300]}") from None
    wiring, outward = Wiring(dict.fromkeys(clean(str(node)) for node in topology.nodes)), 0
    for link in topology.links or ():
        ends = [it.partition(":")[::2] if isinstance(it, str) else (it.node, it.interface) for it in link.endpoints]
        nodes, ports = ([clean(str(end[part])) for end in ends] for part in (0, 1))
        if absent := [node for node in nodes if node not in (*wiring.nodes, "host", "mgmt-net", "macvlan")]:
            raise InputError(f"{path}: a link ends at {absent[0]!r}, which is not among the `nodes`")
        if len(nodes) == 2 and all(node in wiring.nodes for node in nodes):
            wiring.connect(Cable(nodes[0], nodes[1], ports[0], ports[1]))
        else:
            outward += 1
    wiring.notes += [f"links that lead out of the lab left out: {outward:,}"] if outward else []
    return wiring
