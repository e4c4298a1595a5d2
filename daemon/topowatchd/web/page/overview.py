"""What comes first: the worst stream, and one line on the whole daemon or on a replay."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from scipy.special import pdtrc

from topowatchd.service.view import OwnedStream, ServiceView
from topowatchd.stream.backtest import Backtest
from topowatchd.stream.view import AlarmView
from topowatchd.web.condition import Condition, live_condition, why_unready
from topowatchd.web.page.atlas import Atlases
from topowatchd.web.page.mutes import down_rows, mute_rows
from topowatchd.web.wording import counted, listed, moment, span

Tone = Literal["alarm", "warning", "waiting", "good"]
WORST_FIRST: tuple[Tone, ...] = ("alarm", "warning", "waiting", "good")
BEHIND_PERIODS, BEHIND_SECONDS = 3, 600
"""A tick closes some periods late, and may also wait for stragglers."""
_BY_CHANCE = 0.05
"""A count of alarms is over the budget once chance would reach it less often than this."""


@dataclass(frozen=True, slots=True)
class State:
    """A stream's condition, as a person is told it."""

    name: str
    reason: str
    tone: Tone
    partly: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class StreamRow:
    owned: OwnedStream
    state: State

    @property
    def open_alarms(self) -> list[AlarmView]:
        return most_urgent_first(self.owned.stream.open_alarms if self.owned.stream else ())

    @property
    def tone(self) -> Tone:
        return "alarm" if self.open_alarms else self.state.tone


@dataclass(frozen=True, slots=True)
class Banner:
    tone: Tone
    headline: str
    detail: str = ""


def most_urgent_first(alarms: Iterable[AlarmView]) -> list[AlarmView]:
    return sorted(alarms, key=_urgency)


def _urgency(alarm: AlarmView) -> tuple[bool, bool, float]:
    """Open ones first, the critical among them before the rest, and then the newest."""
    return alarm.resolved is not None, alarm.resolved is None and alarm.firing.severity != "critical", -alarm.fired_at


def state_of(condition: Condition) -> State:
    waits = condition.state in ("learning", "catching up")
    tone: Tone = "good" if condition.ready else "waiting" if waits else "warning"
    return State(condition.state, condition.reason, tone, condition.partly)


def _live_state(owned: OwnedStream, service: ServiceView, now: float) -> State:
    """Records that keep arriving say nothing about the present if they are old."""
    state, stream = state_of(live_condition(owned, service, now)), owned.stream
    if stream is None or stream.last_time is None or state.tone == "warning" or owned.catching_up:
        return state
    if (age := now - stream.last_time) > BEHIND_PERIODS * stream.period + BEHIND_SECONDS:
        cause = "The collector is sending old records, or its clock is slow"
        cause = f"{counted(owned.lag, 'record')} are still to be read" if owned.lag > 1 else cause
        return State("behind", f"its newest tick, {moment(stream.last_time)}, is {span(age)} old. {cause}", "warning")
    return state


def stream_rows(service: ServiceView, now: float) -> list[StreamRow]:
    """Worst first, and among alarmed streams the one with the most urgent alarm."""
    rows = (StreamRow(owned, _live_state(owned, service, now)) for owned in service.streams.values())
    return sorted(
        rows, key=lambda row: (WORST_FIRST.index(row.tone), [*map(_urgency, row.open_alarms[:1])], row.owned.name)
    )


def banners(service: ServiceView, rows: list[StreamRow], atlases: Atlases, now: float) -> list[Banner]:
    """Never empty. It is green only if every stream could raise an alarm, and no cable is down unnoticed."""
    shown = []
    if alarmed := [row for row in rows if row.open_alarms]:
        count = sum(len(row.open_alarms) for row in alarmed)
        shown.append(Banner("alarm", f"{counted(count, 'open alarm')} on {_which(alarmed)}"))
    if fault := why_unready(service, now):
        starting = not service.connected and not service.broker_error and not rows
        return [*shown, Banner("waiting", "Starting") if starting else Banner("warning", "Not watching", fault)]
    if blind := [row for row in rows if row.state.tone == "warning"]:
        shown.append(
            Banner("warning", f"{'Only partly' if _partly(blind) else 'Not'} watching {_which(blind)}", _why(blind))
        )
    if service.reload_error:
        shown.append(Banner("warning", "The last reload failed, so the old config is running", service.reload_error))
    shown += _dead_cables(rows, atlases)
    if shown:
        return shown
    if waiting := [row for row in rows if row.tone == "waiting"]:
        return [Banner("waiting", f"Not yet {'fully ' * _partly(waiting)}watching {_which(waiting)}", _why(waiting))]
    if not rows:
        return [Banner("waiting", "Standing by", "Other replicas own all the streams.")]
    streams = (row.owned.stream for row in rows if row.owned.stream)
    muted = sum(mute.in_force for stream in streams for mute in mute_rows(stream, stream.last_time or now))
    mutes = f" In force: {counted(muted, 'mute')}." if muted else ""
    return [Banner("good", "All quiet", f"No open alarms on {_which(rows)}.{mutes}")]


def _dead_cables(rows: list[StreamRow], atlases: Atlases) -> list[Banner]:
    """Those that neither an open alarm nor a mute accounts for."""
    dead = [
        (row, " – ".join(map(atlases.of(stream).label, down.cable.at)))
        for row in rows
        if (stream := row.owned.stream) and stream.status.down
        for down in down_rows(stream, atlases.of(stream))
        if not down.alarmed and not down.muted
    ]
    if not dead:
        return []
    where, links = (list(dict.fromkeys(column)) for column in zip(*dead, strict=True))
    advice = "If that is meant to last, mute it or take it out of the topology."
    headline = f"{counted(len(dead), 'cable')} still down on {_which(where)}"
    return [Banner("warning", headline, f"No alarm is open for {listed(links)}. {advice}")]


def verdict(backtest: Backtest) -> Banner:
    """Green only if all was tested and nothing found, and red only if chance cannot explain what was found."""
    raised = counted(backtest.raised, "alarm")
    if not backtest.tested:
        return Banner("warning", "Nothing was tested")
    if not backtest.raised:
        return Banner("warning", "No alarms, but not fully tested") if backtest.caveats else Banner("good", "No alarms")
    if backtest.raised <= backtest.allowed:
        return Banner("waiting", f"{raised}, within the budget")
    if pdtrc(backtest.raised - 1, backtest.allowed) > _BY_CHANCE:
        return Banner("waiting", f"{raised}, about what the budget allows")
    advice = "Real incidents count too. If these were not real, this data does not keep to the budget."
    return Banner("alarm", f"{raised}, more than chance explains", advice)


def _partly(rows: list[StreamRow]) -> bool:
    return all(row.state.partly for row in rows)


def _which(rows: list[StreamRow]) -> str:
    return rows[0].owned.name if len(rows) == 1 else counted(len(rows), "stream")


def _why(rows: list[StreamRow]) -> str:
    if len(rows) == 1:
        return f"{rows[0].state.name.capitalize()} · {rows[0].state.reason}"
    return listed([f"{row.owned.name} ({row.state.name})" for row in rows])
