"""Brings the state of an earlier release up to date. Only here may an array be filled in."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from topowatch.numerics.arrays import Array
from topowatch.numerics.packing import pack, unpack
from topowatch.state.carry import require

# Sizes and numbers are written out, since they are those of version 2 whatever the code uses later.
_BLOCK, _RECENT = 8, 32
_COPIED_ESTIMATES = [0, 4, 5, 6, 7, 2]
_CLAIMS = {-1: 50, 0: 60, 0.5: 65, 1: 70, 2: 80}
_SCAN_CLAIMS = {"suspects": 50, "windowed": 60, "snapshot": 60, "links": 70, "blind": 80}
_OWN = ("counters", "rows", "missing_share", "settings", "nodes", "cases", "pairs.links")


def migrated(state: Mapping[str, Array]) -> Mapping[str, Array]:
    return _from_version_1(state) if "manifest" not in state and "settings" in state else state


def _from_version_1(old: Mapping[str, Array]) -> dict[str, Array]:
    require(_OWN, set(_OWN) & old.keys())
    state = {name: array for name, array in old.items() if name not in _OWN and not name.startswith("pairs.")}
    settings, scans = (
        unpack(old["settings"]),
        [name.removesuffix(".evidence") for name in old if name.endswith(".evidence")],
    )
    for scan in scans:
        state[f"{scan}.born"] = np.zeros(1, np.int64)
        if pairs := {"windowed": "links", "snapshot": "links", "links": "scanned", "blind": "none"}.get(
            scan.rpartition(".")[2]
        ):
            state[f"{scan}.pairs.{pairs}"] = old[f"pairs.{pairs}"]
    if settings[0] == "learned":
        needed = {"baseline.levels", "baseline.estimates", "baseline.shock_ticks"}
        require(needed, needed & old.keys())
        state["baseline.counters"] = np.append(state.pop("baseline.shock_ticks"), 0)
        state["baseline.copied_levels"] = np.stack([old["baseline.levels"][1]] * 2)
        state["baseline.copied_estimates"] = np.stack([old["baseline.estimates"][_COPIED_ESTIMATES]] * 2)
    # No options were saved, so each scan takes the arrays that fit it.
    manifest = {"version": 2, "settings": settings, "optional": dict.fromkeys(scans, "")}
    return (
        state
        | _frame(old, every_tick=any(scan.endswith(".snapshot") for scan in scans))
        | {
            "manifest": pack(manifest),
            "names.node": old["nodes"],
            "names.port": pack([]),
            "names.router": pack([]),
            "alarms.cases": pack([_case(case) for case in unpack(old["cases"])]),
            "alarms.precedents": pack([]),
            "alarms.links": old["pairs.links"],
        }
    )


def _frame(old: Mapping[str, Array], every_tick: bool) -> dict[str, Array]:
    (tick, with_data, last_with_data), rows = old["counters"].tolist(), old["rows"]
    values, ticks = np.full((_RECENT, rows.shape[1]), np.nan), np.arange(max(tick - _BLOCK, 0), tick)
    values[ticks % _RECENT] = np.where(np.abs(rows) < 1e30, rows, np.nan)[ticks % _BLOCK]
    forecast = tick if every_tick else tick // _BLOCK * _BLOCK
    return {
        "frame.counters": np.array([tick, forecast, with_data, last_with_data]),
        "frame.values": values,
        "frame.errors": np.full((2, *rows.shape), np.nan, np.float32),
    }


def _case(old: dict[str, Any]) -> dict[str, Any]:
    def finding(it: dict[str, Any]) -> dict[str, Any]:
        claim = _SCAN_CLAIMS[old["watch"].rpartition(".")[2]] + 5 * it["fall"]
        return it | {
            "claim": claim,
            "kind": "correlation" if claim in (60, 65) else "coupling",
            "summary": it["summary"] + ".",
        }

    return old | {
        "claim": _CLAIMS[old["rank"]],
        "onset": max(old["fired"] + 1 - old["first"]["span"], 0),
        "stirred": old["fired"],
        "first": finding(old["first"]),
        "effects": [],
        "witnesses": [it | {"watch": old["watch"], "finding": finding(it["finding"])} for it in old["witnesses"]],
    }
