"""Formats that are not read, so that they are refused as what they are."""

import re
from pathlib import Path

from topowatchd.errors import InputError

_READ = "an edge list or LLDP table, GraphML, GML, node-link JSON, DOT, NetBox's cables or a containerlab file"
_SIGNATURES = {
    "a weathermap config": r"(?m)^\s*NODE \S+\s*$(?s:.*)^\s*(LABEL|POSITION|NODES) ",
    "an SNDlib file": r"\A\?SNDlib|sndlib\.zib\.de",
    "a Pajek file": r"(?im)^\*vertices\s+\d",
    "a GEXF file": r"<gexf\b",
    "a drawing": r"<(mxfile|mxGraphModel|svg)\b",
    "a web page": r"(?i)\A\s*<(!doctype )?html\b",
    "a Mermaid or PlantUML diagram": r"\A\s*(@startuml|(flowchart|graph) (TD|TB|LR|RL|BT)\s*\n(?!\s*\{))",
}
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


def not_a_topology(path: Path, what: str = "in a format") -> InputError:
    return InputError(f"{path}: this is {what} that topowatch does not read; export it as {_READ}")


def refuse_spreadsheet(path: Path) -> None:
    if path.suffix.lower() in _SPREADSHEETS:
        raise InputError(f"{path}: topowatch does not read spreadsheets; save it as CSV UTF-8")


def refuse_foreign(path: Path, opening: str) -> None:
    for what, signature in _SIGNATURES.items():
        if re.search(signature, opening):
            raise not_a_topology(path, f"{what}, a format")
