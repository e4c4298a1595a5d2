"""Finds routers, nodes, links and ports from a part of their names."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from topowatchd.stream.view import StreamView
from topowatchd.web.page.atlas import Atlas, Atlases

MAX_MATCHES = 40
_MAX_CHARACTERS = 300


class Match(NamedTuple):
    stream: str
    name: str
    kind: str
    exact: bool


def search(text: str, streams: Iterable[StreamView], atlases: Atlases) -> list[Match]:
    """Only exact matches, if there are any. Otherwise up to one more than `MAX_MATCHES`."""
    # A name may be pasted from a summary, which writes links with arrows and dashes.
    text = re.sub(r"\s*[→–]\s*", "->", text.strip()[:_MAX_CHARACTERS])
    known = [(stream, atlases.of(stream)) for stream in streams if text]
    exact = [
        Match(stream.name, name, kind, True)
        for stream, atlas in known
        if (kind := atlas.kind_of(name := _spelled(text, atlas), stream))
    ]
    partial = (match for stream, atlas in known for match in _containing(text.casefold().split(), stream, atlas))
    return exact or list(islice(partial, MAX_MATCHES + 1))


def _spelled(text: str, atlas: Atlas) -> str:
    """As the topology has it, given as telemetry might: without a domain, or with a port's short name."""
    if text in atlas.graph:
        return text
    slots = atlas.slots
    return slots.name(slots.find(text)) if slots.knows(text) else slots.hosts.find(text) or text


def _containing(words: list[str], stream: StreamView, atlas: Atlas) -> Iterator[Match]:
    circuits, cabling = stream.topology.circuits, atlas.cabling(stream)
    ports = (port for port in (cabling.ports if cabling else ()) if port not in circuits)
    groups: dict[str, Iterable[str]] = {atlas.noun: atlas.graph, "link": circuits, "port": ports}
    for kind, names in groups.items():
        found = [name for name in names if all(word in name.casefold() for word in words)]
        yield from (Match(stream.name, name, kind, False) for name in found)
        if found and kind == "router":
            return  # Its links and ports all match as well, and are on its own page.
