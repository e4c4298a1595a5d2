"""Which of a table's columns hold a cable's ends."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from topowatchd.errors import InputError
from topowatchd.text.files import heading, problem
from topowatchd.text.names import list_names

Line = tuple[int, list[str]]
ABSENT = 1 << 30
CHOOSE = "name the columns with the stream's `columns`, or with --columns"


class Columns(NamedTuple):
    """Those that are absent lie past the end of any row."""

    source: int = ABSENT
    target: int = ABSENT
    source_port: int = ABSENT
    target_port: int = ABSENT
    weight: int = ABSENT
    status: int = ABSENT
    source_type: int = ABSENT
    target_type: int = ABSENT
    medium: int = ABSENT


_DEVICE = "(?:node|router|device|host|switch|system|sys|endpoint|end|vertex)"
_PORT = "(?:interface|intf|iface|if|port|termination)"
_NEAR = "(?:source|src|from|local|a|u|1|sidea|aside|aend)"
_FAR = "(?:target|destination|dest|dst|to|remote|peer|neighbou?r|b|z|v|2|sideb|bside|sidez|zside|[bz]end)"
_NAMED, _ID = "(?:name)?", "id"


def _titles(thing: str, end: str, suffix: str) -> str:
    """A thing without an end is the near one."""
    return f"{end}{'?' * (end == _NEAR)}{thing}{suffix}|{thing}{suffix}{end}"


def _ends(end: str) -> tuple[str, ...]:
    return (
        _titles(_DEVICE, end, _NAMED),
        f"{end}(?:name)?",
        _titles(_DEVICE, end, _ID),
        f"{end}id",
        _titles("site", end, "(?:name|id)?"),
    )


# For each field, its titles from the most telling to the least.
_HEADINGS = {
    "source": _ends(_NEAR),
    "target": _ends(_FAR),
    "source_port": (f"{_titles(_PORT, _NEAR, _NAMED)}|sideaname", _titles(_PORT, _NEAR, _ID)),
    "target_port": (f"{_titles(_PORT, _FAR, _NAMED)}|sidebname", _titles(_PORT, _FAR, _ID)),
    "weight": ("weights?",),
    "status": ("(?:cable|link)?status",),
    "source_type": ("(?:side|termination)atype",),
    "target_type": ("(?:side|termination)btype",),
    "medium": ("(?:cable)?type",),
}
_DOCUMENTED = (("source", "target"), ("device", "peer"))
_ROWS_ABOVE_HEADER = 50


def find_header(path: Path, rows: list[Line], chosen: Sequence[str]) -> tuple[int, Columns] | None:
    """The index of the header among the rows, and its columns. `chosen` are titles that the user gave."""
    for index, (line, cells) in enumerate(rows[:_ROWS_ABOVE_HEADER]):
        titles = [heading(cell) for cell in cells]
        if chosen and not all(heading(title) in titles for title in chosen):
            continue
        found = {field: _candidates(titles, patterns) for field, patterns in _HEADINGS.items()}
        given = chosen or next((pair for pair in _DOCUMENTED if set(pair) <= set(titles)), ())
        fields = ("source", "source_port", "target", "target_port") if len(given) == 4 else ("source", "target")
        found |= {field: [titles.index(heading(title))] for field, title in zip(fields, given, strict=False)}
        if not (found["source"] and found["target"]):
            continue
        # `a,b` and `router1,router2` are titles only if they are not used as names.
        ends = {cells[found["source"][0]], cells[found["target"][0]]}
        others = (other for _, other in rows if set(other) != set(cells))
        plainly = given or found["source_port"] or found["target_port"] or found["weight"]
        if plainly or (len(rows) > 1 and all(map(ends.isdisjoint, others))):
            for field in ("source", "target") if chosen else Columns._fields[:4]:
                if _differ(found[field], rows[index + 1 :]):
                    rivals = list_names([cells[column] for column in found[field]])
                    raise problem(path, line, f"any of {rivals} could be a cable's {field.replace('_', ' ')}; {CHOOSE}")
            return index, Columns(**{field: columns[0] for field, columns in found.items() if columns})
    if chosen:
        raise InputError(f"{path}: no header has the columns {list_names(chosen, rows[0][1] if rows else [])}")
    return None


def _candidates(titles: list[str], patterns: Sequence[str]) -> list[int]:
    matches = ([at for at, title in enumerate(titles) if re.fullmatch(pattern, title)] for pattern in patterns)
    return next(filter(None, matches), [])


def _differ(columns: list[int], rows: list[Line]) -> bool:
    return len(columns) > 1 and any(len({cells[at] for at in columns if at < len(cells)}) > 1 for _, cells in rows)
