"""What the status page puts first: the worst stream, and one line on the whole daemon."""

from dataclasses import dataclass
from typing import Literal

from topowatchd.service.view import OwnedStream, ServiceView
from topowatchd.stream.view import AlarmView
from topowatchd.web.condition import Condition, live_condition, why_unready
from topowatchd.web.wording import counted, listed

Tone = Literal["alarm", "warning", "waiting", "good"]
WORST_FIRST: tuple[Tone, ...] = ("alarm", "warning", "waiting", "good")


@dataclass(frozen=True, slots=True)
class StreamRow:
    owned: OwnedStream
    condition: Condition

    @property
    def open_alarms(self) -> tuple[AlarmView, ...]:
        return self.owned.stream.open_alarms if self.owned.stream else ()

    @property
    def tone(self) -> Tone:
        return "alarm" if self.open_alarms else tone_of(self.condition)


@dataclass(frozen=True, slots=True)
class Banner:
    tone: Tone
    headline: str
    detail: str = ""


def tone_of(condition: Condition) -> Tone:
    if condition.ready:
        return "good"
    return "waiting" if condition.state in ("learning", "catching up") else "warning"


def stream_rows(service: ServiceView, now: float) -> list[StreamRow]:
    """Worst first, and among alarmed streams the one with the newest alarm."""

    def urgency(row: StreamRow) -> tuple[int, float, str]:
        newest = max((alarm.fired_at for alarm in row.open_alarms), default=0)
        return WORST_FIRST.index(row.tone), -newest, row.owned.name

    return sorted(
        (StreamRow(owned, live_condition(owned, service, now)) for owned in service.streams.values()), key=urgency
    )


def banners(service: ServiceView, rows: list[StreamRow], now: float) -> list[Banner]:
    """Never empty. It is green only if every stream could raise an alarm."""
    shown = []
    if alarmed := [row for row in rows if row.open_alarms]:
        count = sum(len(row.open_alarms) for row in alarmed)
        shown.append(Banner("alarm", f"{counted(count, 'open alarm')} on {_which(alarmed)}"))
    if fault := why_unready(service, now):
        starting = not service.connected and not service.broker_error and not rows
        return [*shown, Banner("waiting", "Starting") if starting else Banner("warning", "Not watching", fault)]
    if blind := [row for row in rows if tone_of(row.condition) == "warning"]:
        shown.append(
            Banner("warning", f"{'Only partly' if _partly(blind) else 'Not'} watching {_which(blind)}", _why(blind))
        )
    if service.reload_error:
        shown.append(Banner("warning", "The last reload failed, so the old config is running", service.reload_error))
    if shown:
        return shown
    if waiting := [row for row in rows if row.tone == "waiting"]:
        return [Banner("waiting", f"Not yet {'fully ' * _partly(waiting)}watching {_which(waiting)}", _why(waiting))]
    if not rows:
        return [Banner("waiting", "Standing by", "Other replicas own all the streams.")]
    return [Banner("good", "All quiet", f"No open alarms on {_which(rows)}.")]


def _partly(rows: list[StreamRow]) -> bool:
    return all(row.condition.partly for row in rows)


def _which(rows: list[StreamRow]) -> str:
    return rows[0].owned.name if len(rows) == 1 else counted(len(rows), "stream")


def _why(rows: list[StreamRow]) -> str:
    if len(rows) == 1:
        return f"{rows[0].condition.state.capitalize()} · {rows[0].condition.reason}"
    return listed([f"{row.owned.name} ({row.condition.state})" for row in rows])
