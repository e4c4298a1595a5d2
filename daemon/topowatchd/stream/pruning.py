"""Leaves out of a stream's config what its topology no longer has, so that retiring a node stops no reload."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

from msgspec.structs import replace

from topowatch.options import DetectorOptions, SubgraphScan, Suspect
from topowatch.search.options import PathOptions
from topowatchd.config.stream import MuteConfig, StreamConfig
from topowatchd.stream.mutes import resolve_mutes
from topowatchd.text.names import near_match
from topowatchd.topology import Topology
from topowatchd.topology.slots import Slots

Item = TypeVar("Item")


def pruned(config: StreamConfig, topology: Topology) -> tuple[StreamConfig, tuple[str, ...]]:
    """With a note on each thing that was left out, or that may never apply."""
    pruner = _Pruner(topology, config.period)
    mutes = tuple(filter(None, map(pruner.mute, config.mute)))
    detectors = config.chosen_detectors
    if detectors is not None:
        # With nothing left to watch, the config stays as it is, and is refused for what it lacks.
        detectors = tuple(filter(None, map(pruner.detector, detectors))) or detectors
    return replace(config, mute=mutes, chosen_detectors=detectors), tuple(pruner.notes)


class _Pruner:
    def __init__(self, topology: Topology, period: float) -> None:
        self._topology, self._period = topology, period
        self.notes: list[str] = []

    def mute(self, mute: MuteConfig) -> MuteConfig | None:
        slots = Slots(self._topology)

        def applies(part: MuteConfig) -> bool:
            try:
                [resolved] = resolve_mutes([part], slots, self._period)
            except ValueError as error:
                self.notes.append(f"{error}, so that is left out")
                return False
            self.notes += [
                f"mute: {port} is not in the cabling; it applies only if such a port turns up"
                for port in resolved.ports
            ]
            return True

        nodes = tuple(node for node in mute.nodes if applies(MuteConfig(nodes=(node,))))
        links = tuple(link for link in mute.links if applies(MuteConfig(links=(link,))))
        return replace(mute, nodes=nodes, links=links) if nodes or links else None

    def detector(self, options: str | DetectorOptions) -> str | DetectorOptions | None:
        """None if it was confined to places that are all gone: it must not turn to the whole network instead."""
        lacks: dict[str, Callable[[Any], str]]
        if isinstance(options, PathOptions):
            lacks = {"starts": lambda node: self._lacks([node]), "routes": lambda it: self._lacks(it, pairwise(it))}
        elif isinstance(options, SubgraphScan):
            lacks = {"sensors": lambda node: self._lacks([node]), "watch": self._lacks, "suspects": self._suspect_lacks}
        else:
            return options
        kept = {key: self._keep(f"{options.name}: {key}", getattr(options, key), lack) for key, lack in lacks.items()}
        emptied = {key for key, items in kept.items() if getattr(options, key) and not items}
        only_suspects = isinstance(options, SubgraphScan) and not (options.blind or options.scans_links)
        if emptied - {"watch", "suspects"} or ("suspects" in emptied and only_suspects):
            self.notes.append(f"{options.name}: it has nothing left to watch, so it is off")
            return None
        return replace(options, **kept)

    def _keep(self, place: str, items: Sequence[Item], lacks: Callable[[Item], str]) -> tuple[Item, ...]:
        lacking = list(map(lacks, items))
        self.notes += [
            f"{place}: the topology has no {what}, so entry {number} is left out"
            for number, what in enumerate(lacking, 1)
            if what
        ]
        return tuple(item for item, what in zip(items, lacking, strict=True) if not what)

    def _suspect_lacks(self, suspect: Suspect) -> str:
        present = [(link[0], link[1]) for link in (*suspect.removed, *suspect.reweighted)]
        return self._lacks([end for link in (*suspect.added, *present) for end in link[:2]], present)

    def _lacks(self, nodes: Iterable[Any], links: Iterable[tuple[Any, Any]] = ()) -> str:
        """The first of these that is gone. What is no name at all stays, for the detector's own check to refuse."""
        graph, nodes = self._topology.graph, list(nodes)
        if not all(type(node) in (str, int) for node in nodes):
            return ""
        if gone := [str(node) for node in nodes if str(node) not in graph]:
            return near_match(gone[0], self._topology.nodes)
        gone = [f"link between {a!r} and {b!r}" for a, b in links if not graph.has_edge(str(a), str(b))]
        return gone[0] if gone else ""
