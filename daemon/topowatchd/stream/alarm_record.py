"""An alarm as it is written to the alarm topic."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from topowatch.alarm import Alarm, Ending
from topowatchd.inputs.times import format_time
from topowatchd.inputs.topology.model import Topology

_NAMES_IN_SUMMARY = 6


class AlarmRecord(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Sent when an alarm fires and again, with the same `id`, when it resolves. Times are RFC 3339."""

    id: str
    stream: str
    detector: str
    state: Literal["firing", "resolved"]
    time: str
    since: str
    nodes: tuple[str, ...]
    links: tuple[tuple[str, str], ...]
    evidence: float
    threshold: float
    summary: str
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


def record_alarm(
    alarm: Alarm, stream: str, topology: Topology, start: float, period: float, dropped: Sequence[str]
) -> AlarmRecord:
    """Put a monitor's alarm, whose row 0 was at `start`, in the operator's terms."""
    nodes = tuple(map(str, alarm.nodes))
    circuits = [topology.circuits[node] for node in dict.fromkeys((*dropped, *nodes)) if node in topology.circuits]
    interfaces = tuple(interface for circuit in circuits for interface in circuit.interfaces)
    summary = alarm.summary
    if dropped:
        summary += f"; nearby, {_first_few(dropped)} dropped to zero"
    if interfaces:
        summary += f" (interfaces {_first_few(interfaces)})"
    return AlarmRecord(
        id=alarm.id,
        stream=stream,
        detector=alarm.detector,
        state=alarm.state,
        time=format_time(start + alarm.tick * period),
        since=format_time(start + alarm.since * period),
        nodes=nodes,
        links=tuple((str(source), str(target)) for source, target in alarm.links),
        evidence=_rounded(alarm.evidence) or 0.0,
        threshold=_rounded(alarm.threshold) or 0.0,
        summary=summary,
        observed=_rounded(alarm.observed),
        usual=_rounded(alarm.usual),
        ending=alarm.ending,
        routers=tuple(dict.fromkeys(end for circuit in circuits for end in (circuit.sender, circuit.receiver))),
        interfaces=interfaces,
        dropped_to_zero=tuple(dropped),
    )


def _first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES_IN_SUMMARY]) + (", ..." if len(names) > _NAMES_IN_SUMMARY else "")


def _rounded(value: float) -> float | None:
    """Four digits, and only what JSON can hold."""
    return None if value != value else float(f"{max(-1e300, min(value, 1e300)):.4g}")
