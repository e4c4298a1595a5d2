"""Edge lists and LLDP-style tables, delimited or separated by whitespace."""

import re
import shlex
from collections import Counter
from pathlib import Path

from topowatchd.errors import InputError
from topowatchd.text.files import clean, find_delimiter, heading, is_remark, problem, split_rows
from topowatchd.topology.lldp import reconcile
from topowatchd.topology.wiring import Cable, Wiring

Line = tuple[int, list[str]]

_NODE = "(?:node|router|device|host|switch|site|system|sys|endpoint|end|vertex)(?:name|id)?"
_PORT = "(?:interface|intf|iface|if|port)(?:name|id)?"
_NEAR = "(?:source|src|from|local|a|u|1)"
_FAR = "(?:target|destination|dest|dst|to|remote|peer|neighbou?r|b|z|v|2)"
_HEADINGS = {
    "source": re.compile(f"{_NEAR}|{_NEAR}?{_NODE}|{_NODE}{_NEAR}"),
    "target": re.compile(f"{_FAR}|{_FAR}(?:{_NODE}|name|id)|{_NODE}{_FAR}"),
    "source_port": re.compile(f"{_NEAR}?{_PORT}|{_PORT}{_NEAR}"),
    "target_port": re.compile(f"{_FAR}{_PORT}|{_PORT}{_FAR}"),
    "weight": re.compile("weights?"),
}
_ROWS_ABOVE_HEADER = 50
_NO_VALUE = {"", "-", "n/a", "#n/a", "null"}


def read_edge_list(path: Path, text: str) -> Wiring:
    rows = _rows(path, text.split("\n"))
    wiring = Wiring()
    start, columns = _find_header(rows)
    header = rows[start - 1][1] if start else None
    if header is None:
        start, columns = _without_header(path, rows)
    width = len(header) if header else None
    for line, cells in rows[start:]:
        if cells == header or not "".join(cells).strip("-=+:`"):
            continue
        if width and any(cells[width:]):
            raise problem(path, line, f"{len(cells)} cells under {width} headings; quote a name that has a separator")
        source, target, source_port, target_port, weight = (
            cells[column] if column < len(cells) and cells[column].lower() not in _NO_VALUE else ""
            for column in columns
        )
        if source and target:
            wiring.connect(Cable(source, target, source_port, target_port, weight or None, line))
        elif (source or target) and not weight:  # with a weight, it is a row of totals
            wiring.nodes.setdefault(source or target)
    return reconcile(wiring) if any(cable.source_port for cable in wiring.cables) else wiring


def _rows(path: Path, lines: list[str]) -> list[Line]:
    delimiter = find_delimiter(lines[:200])
    lines = ["" if is_remark(line) or line.startswith("sep=") else line for line in lines]
    if delimiter not in (None, "\t") or (delimiter and all("\t" in line for line in lines[-100:] if " " in line)):
        rows = list(split_rows((f"{line}\n" for line in lines), delimiter or ""))
    else:
        rows = [(number, _words(path, number, line)) for number, line in enumerate(lines, 1) if line]
    return [(number, [clean(cell) for cell in cells]) for number, cells in rows]


def _words(path: Path, number: int, line: str) -> list[str]:
    line = line.partition(" #")[0]
    # networkx writes each edge's attributes as a dict.
    line, _, attributes = line.partition(" {'") if " {'" in line else (line.removesuffix(" {}"), "", "")
    try:
        words = shlex.split(line) if '"' in line and len(line) < 10_000 else line.split()
    except ValueError as error:
        raise problem(path, number, str(error).lower()) from None
    return words + re.findall(r"weight': ([^,}]+)", attributes) if attributes else words


def _find_header(rows: list[Line]) -> tuple[int, list[int]]:
    """The row after the header, or 0, and the column of each of a cable's fields. Absent ones lie past the end."""
    for index, (_, cells) in enumerate(rows[:_ROWS_ABOVE_HEADER]):
        titles = [heading(cell) for cell in cells]
        found = [[i for i, title in enumerate(titles) if pattern.fullmatch(title)] for pattern in _HEADINGS.values()]
        if found[0] and found[1]:
            ends = {cells[found[0][0]], cells[found[1][0]]}
            # `a,b` and `router1,router2` are titles only if they are not used as names.
            others = (other for _, other in rows if set(other) != set(cells))
            if ends == {"source", "target"} or any(found[2:]) or (len(rows) > 1 and all(map(ends.isdisjoint, others))):
                return index + 1, [columns[0] if columns else 1 << 30 for columns in found]
    return 0, []


def _without_header(path: Path, rows: list[Line]) -> tuple[int, list[int]]:
    """Two names a row, and perhaps a weight."""
    if not rows:
        raise InputError(f"{path}: the file is empty")
    advice = "put the header `source,target` or `device,interface,peer,peer_interface` above the links"
    uses = Counter(name for _, cells in rows for name in cells[:2] if name)
    line, first = rows[0]
    titled = any(heading(cell) in ("source", "target", "device", "peer") for cell in first)
    connected = sum(count > 1 for count in uses.values()) > len(uses) / 4
    if all(uses[name] <= 1 for name in first[:2]) and (titled or connected):
        raise problem(path, line, f"cannot tell whether {' '.join(first)[:80]!r} is a title or a link; {advice}")
    for line, cells in rows:
        if any(cells[3:]) or (cells[2:] and not re.fullmatch(r"[-+\d.,eE]*", cells[2])):
            raise problem(path, line, f"cannot tell what the columns after the second mean; {advice}")
    return 0, [0, 1, 1 << 30, 1 << 30, 2]
