"""Edge lists and LLDP-style tables, delimited or separated by whitespace."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from topowatchd.errors import InputError
from topowatchd.text.files import clean, find_delimiter, heading, is_remark, problem, split_rows
from topowatchd.topology.columns import ABSENT, CHOOSE, Columns, Line, find_header
from topowatchd.topology.foreign import not_a_topology
from topowatchd.topology.inventory import PASS_THROUGH, Inventory
from topowatchd.topology.lldp import reconcile
from topowatchd.topology.wiring import Cable, Wiring

_NO_VALUE = {"", "-", "—", "n/a", "#n/a", "null"}


def read_edge_list(path: Path, text: str, chosen: Sequence[str] = ()) -> Wiring:
    rows, inventory = _rows(path, text.split("\n")), Inventory()
    index, columns = find_header(path, rows, chosen) or (-1, _without_header(path, rows))
    header = rows[index][1] if index >= 0 else None
    width = len(header) if header else None
    for line, cells in rows[index + 1 :]:
        if cells == header or not "".join(cells).strip("-=+:`"):
            continue
        if width and any(cells[width:]):
            raise problem(path, line, f"{len(cells)} cells under {width} headings; quote a name that has a separator")
        source, target, source_port, target_port, weight, status, *kinds = (
            cells[column] if column < len(cells) and cells[column].lower() not in _NO_VALUE else ""
            for column in columns
        )
        if source and target:
            if not inventory.add(Cable(source, target, source_port, target_port, weight or None, line), status, kinds):
                raise problem(path, line, PASS_THROUGH)
        elif (source or target) and not weight:  # with a weight, it is a row of totals
            inventory.add_node(source or target)
    wiring = inventory.wiring()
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


def _without_header(path: Path, rows: list[Line]) -> Columns:
    """Two names a row, and perhaps a weight."""
    if not rows:
        raise InputError(f"{path}: the file is empty")
    widths = Counter(min(len(cells), 4) if len(cells) != 3 else 2 for _, cells in rows)
    if any(cells[0].endswith(":") for _, cells in rows[:20]) or (widths[4] and max(widths.values()) < 0.8 * len(rows)):
        raise not_a_topology(path)
    advice = f"put the header `source,target` or `device,interface,peer,peer_interface` above the links, or {CHOOSE}"
    line, first = rows[0]
    if _may_be_titles(first[:2], [cells[:2] for _, cells in rows[1:]]):
        raise problem(path, line, f"cannot tell whether {' '.join(first)[:80]!r} is a title or a link; {advice}")
    for line, cells in rows:
        if any(cells[3:]) or (cells[2:] and not re.fullmatch(r"[-+\d.,eE]*", cells[2])):
            raise problem(path, line, f"cannot tell what the columns after the second mean; {advice}")
    return Columns(0, 1, ABSENT, ABSENT, 2)


def _may_be_titles(first: list[str], links: list[list[str]]) -> bool:
    """As a link it would stand apart from a network, or be the only one whose names have no digit."""
    uses = Counter(name for link in links for name in link if name)
    if any(name in uses for name in first):
        return False
    numbered = [any(map(str.isdecimal, name)) for name in (*first, *uses)]
    unlike = bool(uses) and not any(numbered[: len(first)]) and sum(numbered) > len(uses) / 2
    titled = any(heading(cell) in ("source", "target", "device", "peer") for cell in first)
    return titled or unlike or any(count > 1 for count in uses.values())
