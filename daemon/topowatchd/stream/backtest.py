"""What a replay came to. The terminal and the report both tell it from here, so they cannot disagree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.view import StreamView
from topowatchd.text.times import format_duration, parse_time
from topowatchd.topology.model import Topology


@dataclass(frozen=True, slots=True)
class Backtest:
    tested: bool
    """Some detector could have raised an alarm."""
    raised: int
    allowed: float
    """The false alarms that the budget allows in the ticks that had data."""
    extent: str
    caveats: tuple[str, ...]
    """Why it may have missed something."""
    against_budget: str
    time_in_alarm: str


def assess(view: StreamView, records: Sequence[AlarmRecord]) -> Backtest:
    # A row can come without a value, or with none but muted ones.
    ticks = min(view.snapshots, view.status.learned_ticks)
    sights = {it.sight for it in view.status.detectors.values()}
    saw = "blind" in sights and any(it.evidence > 0 for point in view.evidence for it in point.readings.values())
    tested = bool(records) or "watching" in sights or saw or sights == {"idle"}
    raised, allowed = sum(view.alarms_raised.values()), ticks / view.budget_ticks
    seconds = _seconds_in_alarm(records, (view.last_time or 0) + view.period)
    return Backtest(
        tested=tested,
        raised=raised,
        allowed=allowed,
        extent=f"Replayed {view.snapshots:,} ticks of {format_duration(view.period)} "
        f"({format_duration(view.snapshots * view.period)}) on {_network(view.topology)}.",
        caveats=tuple(_caveats(view, tested)),
        against_budget=f"Alarms raised: {raised:,}. The budget, one false alarm in "
        f"{format_duration(view.budget_ticks * view.period)} ({view.budget_ticks:,} ticks), allows {allowed:,.1f}.",
        time_in_alarm=f"Time in alarm: {min(seconds / (max(ticks, 1) * view.period), 1):.1%} "
        f"({format_duration(seconds)}).",
    )


def records_of(view: StreamView) -> list[AlarmRecord]:
    """Those that a view still has, in order of time."""
    records = (it for alarm in (*view.recent_alarms, *view.open_alarms) for it in (alarm.firing, alarm.resolved) if it)
    return sorted(records, key=lambda record: parse_time(record.time))


def _network(topology: Topology) -> str:
    if circuits := topology.circuits.values():
        return f"{len({it.sender for it in circuits}):,} routers and {len(circuits) // 2:,} links"
    return f"{len(topology.graph):,} nodes and {topology.graph.number_of_edges():,} links"


def _caveats(view: StreamView, tested: bool) -> Iterator[str]:
    status = view.status
    if refused := [f"{count:,} {reason}" for reason, count in view.rejected.items() if count]:
        yield f"Rows left out: {', '.join(refused)}."
    learning = [name for name, it in status.detectors.items() if it.sight == "learning"]
    if not tested:
        cause = "is too short for warm-up" if learning or not status.detectors else "lacks what the detectors need"
        yield f"The recording {cause}, so nothing was tested: {status.reason}."
        return
    if learning:
        names = " and ".join(learning)
        yield f"The recording is too short for {names}, whose warm-up takes up to {status.warm_up_ticks:,} ticks."
    elif status.learned_ticks < 2 * status.warm_up_ticks:
        yield f"The recording is short: some detectors' warm-up takes up to {status.warm_up_ticks:,} ticks."
    for name, readiness in status.detectors.items():
        if readiness.sight == "blind":
            yield f"At its end the {name} detector was blind: {readiness.reason}."


def _seconds_in_alarm(records: Sequence[AlarmRecord], end: float) -> float:
    """While at least one alarm was open."""
    total, open_alarms = 0.0, 0
    times = [parse_time(record.time) for record in records]
    for record, time, following in zip(records, times, [*times[1:], end], strict=False):
        open_alarms += 1 if record.state == "firing" else -1
        total += following - time if open_alarms else 0
    return total
