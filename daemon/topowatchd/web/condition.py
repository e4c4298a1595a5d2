"""Whether the daemon and each stream could raise an alarm now, and if not, why. Metrics and page both ask here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from topowatchd.service.view import Connection, OwnedStream, ServiceView
from topowatchd.stream.view import StreamView
from topowatchd.text.times import format_duration
from topowatchd.web.wording import listed

Phase = Literal[
    "watching", "forwarding", "learning", "catching up", "not ready", "partly blind", "no data", "no broker", "failed"
]

STALLED_SECONDS = 120
SILENT_PERIODS = 3
SILENT_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Condition:
    state: Phase
    reason: str = ""
    partly: bool = False
    """Some of its detectors are watching, though not all."""

    @property
    def ready(self) -> bool:
        return self.state in ("watching", "forwarding")


def why_unhealthy(service: ServiceView, now: float) -> str:
    """Empty unless a restart would help."""
    idle = now - service.heartbeat
    return f"The processing loop has been stuck for {format_duration(round(idle))}" if idle > STALLED_SECONDS else ""


def why_unready(service: ServiceView, now: float) -> str:
    """Empty while records are being read. A stream that is still learning does not hold up a rollout."""
    for name, connection in _connections(service).items():
        if not connection.connected:
            return f"{name} cannot be used: {connection.error}" if connection.error else "Starting"
    if behind := [name for name, owned in service.streams.items() if owned.falling_behind]:
        return f"Records come faster than they are read, on {listed(behind)}"
    return why_unhealthy(service, now)


def _connections(service: ServiceView) -> Mapping[str, Connection]:
    return {**service.sources, "Kafka": Connection(service.connected, service.broker_error)}


def snapshot_age(owned: OwnedStream, now: float) -> float:
    return max(now - (owned.last_snapshot or owned.owned_since), 0)


def live_condition(owned: OwnedStream, service: ServiceView, now: float) -> Condition:
    if owned.stream is None:
        return Condition("failed", owned.failure)
    if not _connections(service)[owned.source].connected:
        return Condition("no broker", f"there is no connection to {owned.source}")
    if owned.falling_behind:
        return Condition("not ready", f"its lag of {owned.lag:,} records is not falling")
    if (age := snapshot_age(owned, now)) > SILENT_PERIODS * owned.stream.period + SILENT_SECONDS:
        return Condition("no data", f"nothing usable has arrived for {format_duration(round(age))}")
    if owned.catching_up:
        return Condition("catching up", f"{owned.lag:,} records of the backlog are left")
    return learned_condition(owned.stream)


def learned_condition(stream: StreamView) -> Condition:
    """As of the stream's last tick, whatever the clock says."""
    status = stream.status
    if stream.forwarding:
        return Condition("forwarding", "it assembles snapshots for another topic, and raises no alarms")
    if status.ready:
        return Condition("watching")
    watching = [name for name, readiness in status.detectors.items() if readiness.sight == "watching"]
    meanwhile = f". Meanwhile {' and '.join(watching)} can raise alarms" if watching else ""
    if is_learning(stream):
        left = format_duration(max(status.warm_up_ticks - status.learned_ticks, 0) * stream.period)
        needs = f"; it needs up to {left} more of data" if status.learned_ticks < status.warm_up_ticks else ""
        return Condition("learning", status.reason + needs + meanwhile, bool(watching))
    return Condition("partly blind" if watching else "not ready", status.reason + meanwhile, bool(watching))


def is_learning(stream: StreamView) -> bool:
    """Whether nothing but a lack of history keeps it from being ready."""
    return {it.sight for it in stream.status.detectors.values() if not it.ready} == {"learning"}
