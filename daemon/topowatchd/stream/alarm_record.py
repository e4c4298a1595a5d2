"""An alarm as it is written to the alarm topic."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import msgspec

from topowatch.alarm import Alarm, Effect, Ending, Kind, Severity
from topowatchd.text.times import format_time
from topowatchd.topology.model import Topology

_NAMES_IN_SUMMARY = 6


class AlarmRecord(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Sent when an alarm fires and again, with the same `id`, when it resolves. Times are RFC 3339."""

    id: str
    stream: str
    detector: str
    state: Literal["firing", "resolved"]
    kind: Kind
    severity: Severity
    time: str
    since: str
    at: tuple[str, ...]
    nodes: tuple[str, ...]
    links: tuple[tuple[str, str], ...]
    evidence: float
    threshold: float
    summary: str
    effects: tuple[Effect, ...]
    detail: str
    observed: float | None = None
    usual: float | None = None
    ending: Ending | None = None
    routers: tuple[str, ...] = ()
    interfaces: tuple[str, ...] = ()
    dropped_to_zero: tuple[str, ...] = ()

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    def cut_short(self, ending: Ending, time: float) -> "AlarmRecord":
        """The resolving record of an alarm whose monitor will not see it end."""
        return msgspec.structs.replace(self, state="resolved", ending=ending, time=format_time(time))


def record_alarm(alarm: Alarm, stream: str, topology: Topology, start: float, period: float) -> AlarmRecord:
    """Put a monitor's alarm, whose row 0 was at `start`, in the operator's terms."""
    nodes, at = tuple(map(str, alarm.nodes)), tuple(map(str, alarm.at))
    circuits = {node: topology.circuits[node] for node in nodes if node in topology.circuits}
    at_fault = [port for port in alarm.interfaces if port not in topology.circuits]
    interfaces = tuple(dict.fromkeys([*at_fault, *(port for it in circuits.values() for port in it.interfaces)]))
    summary = alarm.summary
    if interfaces and alarm.kind in ("correlation", "coupling"):
        summary += f" Interfaces: {_first_few(interfaces)}."
    routers = [*at, *(end for it in circuits.values() for end in (it.sender, it.receiver))] if circuits else []
    dead = set(alarm.interfaces if alarm.state == "firing" and alarm.kind in ("down", "flapping") else ())
    return AlarmRecord(
        id=alarm.id,
        stream=stream,
        detector=alarm.detector,
        state=alarm.state,
        kind=alarm.kind,
        severity=alarm.severity,
        at=at,
        time=format_time(start + alarm.tick * period),
        since=format_time(start + alarm.since * period),
        nodes=nodes,
        links=tuple((str(source), str(target)) for source, target in alarm.links),
        evidence=_rounded(alarm.evidence) or 0.0,
        threshold=_rounded(alarm.threshold) or 0.0,
        summary=summary,
        effects=tuple(
            replace(it, before=_rounded(it.before, 7) or 0.0, now=_rounded(it.now, 7) or 0.0) for it in alarm.effects
        ),
        detail=alarm.detail,
        observed=_rounded(alarm.observed, 7),
        usual=_rounded(alarm.usual, 7),
        ending=alarm.ending,
        routers=tuple(dict.fromkeys(routers)),
        interfaces=interfaces,
        dropped_to_zero=tuple(node for node, it in circuits.items() if dead.issuperset(it.interfaces or [node])),
    )


def _first_few(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_IN_SUMMARY
    return ", ".join(names[:_NAMES_IN_SUMMARY]) + (f" and {more} more" if more > 0 else "")


def _rounded(value: float, digits: int = 4) -> float | None:
    """Only what JSON can hold."""
    return None if value != value else float(f"{max(-1e300, min(value, 1e300)):.{digits}g}")
