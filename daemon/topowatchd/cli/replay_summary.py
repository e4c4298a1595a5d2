"""What `replay` tells a person: the alarms, and how they compare with the budget."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from topowatchd.stream import AlarmRecord, StreamView
from topowatchd.stream.backtest import assess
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
            # What was learned meanwhile, such as how often a cable flapped, follows the summary in the ending.
            story = alarm.summary + (end.summary.partition(alarm.summary)[2] if end else "")
            story += f" [ended: {end.ending}]" if end and end.ending != "recovered" else ""
            table.add_row(alarm.time.replace("T", " ").rstrip("Z"), lasted, alarm.kind, Text(printable(story)))
    return table


def summarise(view: StreamView, alarms: Sequence[AlarmRecord]) -> Iterator[str]:
    backtest = assess(view, alarms)
    yield backtest.extent
    yield from backtest.caveats
    if backtest.tested:
        yield backtest.against_budget
        yield backtest.time_in_alarm
