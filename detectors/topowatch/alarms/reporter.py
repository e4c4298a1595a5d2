"""Cases in the operator's terms: names, units and sentences."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from hashlib import blake2b

import msgspec
import numpy as np

from topowatch.alarm import Alarm, Effect, Ending
from topowatch.alarms.case import MOST_NAMED, Case
from topowatch.baseline.frame import Frame
from topowatch.contract.finding import Finding
from topowatch.graph.cabling import Cabling
from topowatch.graph.network import Network
from topowatch.numerics.gaps import mean_of
from topowatch.wording import OCTETS, from_to

_ENDINGS: dict[Ending, str] = {
    "recovered": "Back to usual",
    "new normal": "Lasted, and is now the new normal",
    "superseded": "Replaced by a new alarm",
    "muted": "Muted",
    "no data": "No data left to tell",
    "reconfigured": "No longer watched, after a change of topology or config",
}
_NOTABLE_SWING = 1.5
"""A swing is worth a sentence once it has grown or shrunk by this factor."""


class Reporter:
    """`moment` names a tick in alarm ids."""

    def __init__(self, network: Network, cabling: Cabling | None, unit: str, moment: Callable[[int], str]) -> None:
        self._network, self._cabling, self._unit, self._moment = network, cabling, unit, moment
        self._factor = 8 if unit == OCTETS else 1

    def announce(self, case: Case, row: int) -> Alarm:
        """Make an alarm of a case."""
        names = sorted(str(self._network.nodes[node]) for node in case.first.nodes)
        fault = [case.first.kind, *case.first.ports] if case.first.site else []
        identity = msgspec.msgpack.encode([self._moment(row), case.detector, names, *fault])
        case.id, case.fired, case.excuse = blake2b(identity, digest_size=8).hexdigest(), row, None
        return self.alarm(case, row)

    def effects(self, finding: Finding, frame: Frame) -> list[Effect]:
        """A finding that is not about levels shows in how much its nodes swing."""
        names = self._network.nodes
        if finding.site:
            return list(finding.effects)
        if finding.changes:
            return [Effect(str(names[it.node]), it.before, it.now) for it in finding.changes]
        nodes = np.array(finding.nodes[:MOST_NAMED], np.intp)
        swings = mean_of(np.abs(np.diff(frame.recent(nodes)[-finding.span - 8 :], axis=0)))
        return [
            Effect(str(names[node]), usual, now, "swing")
            for node, usual, now in zip(nodes, frame.baseline.swing[nodes].tolist(), swings.tolist(), strict=True)
            if now == now
        ]

    def alarm(self, case: Case, tick: int, ending: Ending | None = None, reason: str = "") -> Alarm:
        first, names, summary = case.first, self._network.nodes, self._summary(case)
        if ending:
            summary = f"{_ENDINGS[ending]}{f' ({reason})' if reason else ''}: {summary}"
            summary = " ".join(
                [summary, *(it.finding.postscript for it in case.witnesses[:1] if it.finding.postscript)]
            )
        in_units = self._factor if first.changes or (first.site and first.kind != "errors") else 1
        return Alarm(
            id=case.id,
            state="resolved" if ending else "firing",
            detector=case.detector,
            kind=first.kind,
            severity=first.severity,
            tick=tick,
            since=case.onset,
            at=self._place(case)[:MOST_NAMED],
            interfaces=first.ports[:MOST_NAMED],
            nodes=tuple(names[node] for node in list(dict.fromkeys([*case.places, *case.nodes]))[:MOST_NAMED]),
            links=tuple((names[a], names[b]) for a, b in case.links),
            evidence=float(first.evidence),
            threshold=case.threshold,
            observed=float(in_units * first.observed),
            usual=float(in_units * first.usual),
            effects=tuple(map(self._shown, case.effects)),
            summary=summary,
            detail=first.detail,
            ending=ending,
        )

    def _place(self, case: Case) -> tuple[Hashable, ...]:
        nodes = (case.places or case.first.nodes)[:MOST_NAMED]
        if self._cabling is None:
            return tuple(self._network.nodes[node] for node in nodes)
        if case.first.at and not case.places:
            return case.first.at
        return tuple(dict.fromkeys(router for node in nodes for router in self._cabling.between(node)))

    def _shown(self, effect: Effect) -> Effect:
        """In the unit that the summary has."""
        factor = 1 if effect.measure in ("errors", "discards") else self._factor
        return replace(effect, before=factor * effect.before, now=factor * effect.now)

    def _summary(self, case: Case) -> str:
        if case.places:
            places = f"{len(case.places):,} more {'place' if len(case.places) == 1 else 'places'}"
            return (
                f"Trouble is network-wide: beyond the alarms that are open it is in {places} so far, with "
                f"{len(case.nodes):,} of the {self._network.size:,} nodes. The first: {case.first.summary}"
            )
        for it in case.effects:
            if it.measure == "swing" and not case.first.changes and not case.first.site:
                if max(it.now, it.before) > _NOTABLE_SWING * min(it.now, it.before):
                    return f"{case.first.summary} The swing of {it.name} went {from_to(it.before, it.now, self._unit)}."
                break
        return case.first.summary
