"""GraphML, GML, node-link JSON and DOT."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import msgspec
import networkx as nx

from topowatchd.errors import InputError
from topowatchd.text.files import clean
from topowatchd.topology.foreign import not_a_topology
from topowatchd.topology.inventory import Inventory
from topowatchd.topology.netbox import is_netbox, read_netbox
from topowatchd.topology.wiring import Cable, Wiring

# networkx lets these through when a file is well-formed but is not what it expects.
_UNEXPECTED = (nx.NetworkXError, ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError)


def read_graphml(path: Path, text: str) -> Wiring:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _from_networkx(nx.parse_graphml(_flattened(path, text.lstrip()), force_multigraph=True))
    except (ElementTree.ParseError, *_UNEXPECTED) as error:
        raise InputError(f"{path}: not valid GraphML: {error}") from None


def _flattened(path: Path, text: str) -> str:
    """A node that holds a graph is only a group, unless a link ends at it. What it holds is part of the whole."""
    if len(re.findall(r"<(?:\w+:)?graph[\s>]", text)) == 1:
        return text
    root = ElementTree.fromstring(text)
    if not root.tag.endswith("graphml"):
        raise not_a_topology(path, "XML, but not GraphML, a format")
    if len(graphs := root.findall("{*}graph")) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs, and a topology is one")
    nodes, edges = graphs[0].findall(".//{*}node"), graphs[0].findall(".//{*}edge")
    linked = {edge.get(end) for edge in edges for end in ("source", "target")}
    kept = [node for node in nodes if node.get("id") in linked or node.find("{*}graph") is None]
    for node in kept:
        node.attrib.pop("yfiles.foldertype", None)
        node[:] = [child for child in node if not child.tag.endswith("graph")]
    graphs[0][:] = [*kept, *edges]
    return ElementTree.tostring(root, encoding="unicode")


def read_gml(path: Path, text: str) -> Wiring:
    # Files with parallel edges often omit this declaration, and networkx then refuses them.
    text = re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    try:
        return _from_networkx(nx.parse_gml(text, label=None))  # type: ignore[call-overload]
    except _UNEXPECTED as error:
        raise InputError(f"{path}: not valid GML: {str(error)[:200]}") from None


def _from_networkx(graph: "nx.Graph[Any]") -> Wiring:
    inventory = Inventory()
    for node, attributes in graph.nodes(data=True):
        inventory.add_node(clean(str(node)), _label(attributes))
    for source, target, attributes in graph.edges(data=True):
        cable = Cable(clean(str(source)), clean(str(target)), weight=attributes.get("weight"))
        inventory.add(cable, str(attributes.get("status", "")))
    return inventory.wiring()


def _label(attributes: Mapping[str, Any]) -> str | None:
    labels = (clean(str(attributes.get(key, ""))) for key in ("label", "name", "hostname"))
    return next(filter(None, labels), None)


class _Link(msgspec.Struct, gc=False):
    source: str | int
    target: str | int
    weight: float | str | None = None
    status: Any = ""


class _NodeLink(msgspec.Struct):
    nodes: list[dict[str, Any] | str] = []
    links: list[_Link] = []
    edges: list[_Link] = []


def read_json(path: Path, text: str) -> Wiring:
    try:
        data = msgspec.json.decode(text)
        if is_netbox(data):
            return read_netbox(path, data)
        if not isinstance(data, dict) or not data.keys() & {"links", "edges"}:
            raise not_a_topology(path, "JSON, but neither node-link data nor NetBox's, a format")
        return _from_node_link(path, msgspec.convert(data, _NodeLink))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not node-link JSON: {error}") from None


def _from_node_link(path: Path, data: _NodeLink) -> Wiring:
    inventory, ids = Inventory(), []
    for position, node in enumerate(data.nodes):
        attributes = {"id": node} if isinstance(node, str) else node
        ids.append(clean(str(attributes.get("id", _label(attributes) or position))))
        inventory.add_node(ids[-1], _label(attributes))
    links, known = data.links + data.edges, set(ids)
    # D3 and older networkx give a link's ends as positions in the list of nodes.
    by_position = any(isinstance(link.source, int) and str(link.source) not in known for link in links)
    for link in links:
        source, target = (
            ids[end] if by_position and isinstance(end, int) and 0 <= end < len(ids) else clean(str(end))
            for end in (link.source, link.target)
        )
        if ids and (absent := [end for end in (source, target) if end not in known]):
            raise InputError(f"{path}: a link ends at {absent[0]!r}, which is not among the `nodes`")
        inventory.add(Cable(source, target, weight=link.weight), str(link.status))
    return inventory.wiring()


def read_dot(path: Path, text: str) -> Wiring:
    from topowatchd.topology import dot  # its parser is slow to import

    return dot.read_dot(path, text)
