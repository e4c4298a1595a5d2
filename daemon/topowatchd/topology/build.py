"""Makes the graph that is watched from what a file says: a signal on each node, or on each link."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path

import networkx as nx

from topowatch.graph.cabling import line_graph
from topowatchd.errors import InputError
from topowatchd.text.files import problem
from topowatchd.text.names import list_names
from topowatchd.text.numbers import find_decimal_mark, parse_number
from topowatchd.topology.model import Circuit, Topology
from topowatchd.topology.spelling import alike_key
from topowatchd.topology.wiring import Cable, Wiring

MAX_NODES = 2_000_000
MAX_LINKS = 10_000_000
_SERIAL_ID = re.compile(r"n?\d+(::n\d+)*")


def apply_labels(wiring: Wiring, name_from: str | None) -> Wiring:
    """Name nodes by their labels if the ids are mere serial numbers. Nodes that share a label stay apart."""
    if name_from == "id" or not any(wiring.nodes.values()):
        return wiring
    if name_from is None and not all(map(_SERIAL_ID.fullmatch, wiring.nodes)):
        return wiring
    uses = Counter(label or node for node, label in wiring.nodes.items())
    names = {
        node: label if label and uses[label] == 1 else f"{label}#{node}" if label else node
        for node, label in wiring.nodes.items()
    }
    notes = list(wiring.notes)
    if shared := [names[node] for node, label in wiring.nodes.items() if label and uses[label] > 1]:
        notes.append(f"nodes that share a label are named label#id: {list_names(shared, limit=3)}")
    cables = [Cable(names[cable.source], names[cable.target], *cable[2:]) for cable in wiring.cables]
    return Wiring(dict.fromkeys(names.values()), cables, notes)


def signal_on_nodes(path: Path, wiring: Wiring) -> Topology:
    _check_size(path, len(wiring.nodes), len(wiring.cables))
    weights: dict[tuple[str, str], float | None] = {}
    loops = 0
    for cable in wiring.cables:
        if cable.source == cable.target:
            loops += 1
            continue
        ends = (cable.target, cable.source) if (cable.target, cable.source) in weights else cable[:2]
        weight = None if cable.weight is None else _weight(path, cable)
        weights[ends] = max(weight or 0.0, weights.get(ends) or 0.0) or None
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from(wiring.nodes)
    graph.add_edges_from(ends if weight is None else (*ends, {"weight": weight}) for ends, weight in weights.items())
    notes = list(wiring.notes)
    if merged := len(wiring.cables) - loops - len(weights):
        notes.append(f"parallel or reverse links merged: {merged:,}")
    if loops:
        notes.append(f"self-loops dropped: {loops:,}")
    return Topology(graph, notes=(*notes, *_spelling_notes(wiring), *_shape_notes(path, graph)))


def signal_on_links(path: Path, wiring: Wiring, counted_by: str) -> Topology:
    """A node for each direction between two routers, joined to each direction in which its traffic can go on."""
    members: dict[tuple[str, str], set[str]] = defaultdict(set)
    peers: dict[str, str] = {}
    for cable in wiring.cables:
        if cable.source == cable.target:
            continue
        for device, port, peer in (
            (cable.source, cable.source_port, cable.target),
            (cable.target, cable.target_port, cable.source),
        ):
            members.setdefault((device, peer), set())
            if port:
                interface = f"{device}:{port}"
                if peers.setdefault(interface, peer) != peer:
                    cause = (
                        f"{interface} leads to both {peers[interface]!r} and {peer!r}, so its counter is no one link's"
                    )
                    raise _problem(path, cable, f"{cause}; leave shared segments out")
                members[(device, peer) if counted_by == "sender" else (peer, device)].add(interface)
    names = {ends: "->".join(ends) for ends in members}
    degrees = Counter(sender for sender, _ in members)
    _check_size(path, len(names), sum(degree * (degree - 1) for degree in degrees.values()))
    graph = line_graph(list(members))
    circuits = {names[ends]: Circuit(*ends, tuple(sorted(interfaces))) for ends, interfaces in members.items()}
    notes = list(wiring.notes)
    if bundles := sum(len(interfaces) > 1 for interfaces in members.values()):
        notes.append(f"directions that are the sum of a bundle's members: {bundles:,}")
    if not graph.number_of_edges():
        cause = "no two links meet at a router, so there is nothing to correlate" if members else "it holds no links"
        raise InputError(f"{path}: {'; '.join([cause, *wiring.notes])}")
    cables = tuple((it.source, it.source_port, it.target, it.target_port) for it in wiring.cables)
    return Topology(graph, circuits, (*notes, *_spelling_notes(wiring)), tuple(sorted(cables)), counted_by)


def _weight(path: Path, cable: Cable) -> float:
    text = str(cable.weight)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise _problem(path, cable, f"weight {text!r} can be read in two ways; write it with a point, or no separator")
    try:
        weight = parse_number(text, find_decimal_mark([text], ",") if "," in text else "point")
    except ValueError:
        weight = math.nan
    if not 0 < weight < math.inf:
        raise _problem(path, cable, f"weight {text[:40]!r} is not a positive number")
    return weight


def _problem(path: Path, cable: Cable, cause: str) -> InputError:
    if cable.line:
        return problem(path, cable.line, cause)
    return InputError(f"{path}, link from {cable.source!r} to {cable.target!r}: {cause}")


def _check_size(path: Path, nodes: int, links: int) -> None:
    if nodes > MAX_NODES or links > MAX_LINKS:
        raise InputError(
            f"{path}: {nodes:,} signals with {links:,} links between them; "
            f"a stream takes {MAX_NODES:,} and {MAX_LINKS:,}, so split it into several"
        )


def _spelling_notes(wiring: Wiring) -> list[str]:
    spellings = {node: alike_key(node) for node in wiring.nodes}
    uses = Counter(spellings.values())
    alike = sorted((node for node in wiring.nodes if uses[spellings[node]] > 1), key=spellings.__getitem__)
    return [f"these are kept apart, though they are spelled alike: {list_names(alike, limit=6)}"] if alike else []


def _shape_notes(path: Path, graph: "nx.Graph[str]") -> list[str]:
    if not graph.number_of_edges():
        raise InputError(f"{path}: no link joins two nodes")
    notes = []
    if isolated := list(nx.isolates(graph)):
        notes.append(f"nodes without links: {list_names(isolated)}")
    if (parts := nx.number_connected_components(graph) - len(isolated)) > 1:
        notes.append(f"separate components: {parts:,}")
    return notes
