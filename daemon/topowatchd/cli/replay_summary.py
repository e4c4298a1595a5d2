"""What `replay` tells a person: the alarms, and how they compare with the budget."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from topowatchd.stream import AlarmRecord, StreamView
from topowatchd.text.times import format_duration, parse_time


def printable(text: str) -> str:
    """Names from files and records may hold control characters."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def alarm_table(alarms: Sequence[AlarmRecord]) -> Table:
    """A row for each incident."""
    endings = {alarm.id: alarm for alarm in alarms if alarm.state == "resolved"}
    fixed = (Column(title, no_wrap=True) for title in ("Fired (UTC)", "Lasted", "Kind"))
    table = Table(*fixed, Column("What happened", overflow="fold"), box=box.SIMPLE_HEAD, pad_edge=False)
    for alarm in alarms:
        if alarm.state == "firing":
            end = endings.get(alarm.id)
            lasted = format_duration(parse_time(end.time) - parse_time(alarm.time)) if end else "open"
            story = alarm.summary + (f" [ended: {end.ending}]" if end and end.ending != "recovered" else "")
            table.add_row(alarm.time.replace("T", " ").rstrip("Z"), lasted, alarm.kind, Text(printable(story)))
    return table


def summarise(view: StreamView, alarms: Sequence[AlarmRecord]) -> Iterator[str]:
    ticks, status, graph = view.snapshots, view.status, view.topology.graph
    yield (
        f"Replayed {ticks:,} ticks of {format_duration(view.period)} ({format_duration(ticks * view.period)}) "
        f"on {len(graph):,} nodes and {graph.number_of_edges():,} links."
    )
    if refused := [f"{count:,} {reason}" for reason, count in view.rejected.items() if count]:
        yield f"Rows left out: {', '.join(refused)}."
    learning = [name for name, it in status.detectors.items() if it.sight == "learning"]
    if not alarms and len(learning) == len(status.detectors):
        yield f"The recording is too short for warm-up, so nothing was tested: {status.reason}."
        return
    if learning:
        names = " and ".join(learning)
        yield f"The recording is too short for {names}, whose warm-up takes up to {status.warm_up_ticks:,} ticks."
    elif ticks < 2 * status.warm_up_ticks:
        yield f"The recording is short: some detectors' warm-up takes up to {status.warm_up_ticks:,} ticks."
    for name, readiness in status.detectors.items():
        if readiness.sight == "blind":
            yield f"At its end the {name} detector was blind: {readiness.reason}."
    yield (
        f"Alarms raised: {sum(view.alarms_raised.values()):,}. The budget, one false alarm in "
        f"{format_duration(view.budget_ticks * view.period)} ({view.budget_ticks:,} ticks), "
        f"allows {ticks / view.budget_ticks:,.1f}."
    )
    seconds = _seconds_in_alarm(alarms, (view.last_time or 0) + view.period)
    yield f"Time in alarm: {min(seconds / (max(ticks, 1) * view.period), 1):.1%} ({format_duration(seconds)})."


def _seconds_in_alarm(alarms: Sequence[AlarmRecord], end: float) -> float:
    """While at least one alarm was open."""
    total, open_alarms = 0.0, 0
    times = [parse_time(alarm.time) for alarm in alarms]
    for alarm, time, following in zip(alarms, times, [*times[1:], end], strict=False):
        open_alarms += 1 if alarm.state == "firing" else -1
        total += following - time if open_alarms else 0
    return total
