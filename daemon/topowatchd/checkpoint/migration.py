"""Brings a stream's state from an earlier format up to date. The monitor migrates its own part."""

from typing import Any

from topowatch.numerics.packing import pack, unpack
from topowatchd.state import State


def from_version_1(state: State) -> State:
    if "watch/alarms" not in state:
        return state
    origin, alarms = unpack(state["watch/alarms"])
    return state | {"watch/alarms": pack([origin, [(_record(record), time) for record, time in alarms]])}


def _record(old: dict[str, Any]) -> dict[str, Any]:
    kind = "coupling" if old["detector"] == "subgraph" else "correlation"
    return old | {
        "kind": kind,
        "severity": "warning",
        "at": old.get("routers", old["nodes"]),
        "effects": [],
        "detail": "",
    }
