"""Brings a stream's state from an earlier format up to date. The monitor migrates its own part."""

from typing import Any

import msgspec
import numpy as np

from topowatch.numerics.packing import pack, unpack
from topowatchd.formats.samples import SAMPLE, Samples
from topowatchd.state import State, nest, part
from topowatchd.stream import AlarmRecord
from topowatchd.ticks.series import SeriesTable

_SAMPLE_1 = np.dtype(
    [
        *(("series", "<u8"), ("slot", "<i4"), ("device", "<i4"), ("counter", "<i8")),
        *(("position", "<f8"), ("time", "<f8"), ("whole", "<u8"), ("rest", "<f8")),
    ]
)


def from_version_1(state: State) -> State:
    # Dead circuits are the monitor's to remember now.
    state = {name: array for name, array in state.items() if not name.startswith("watch/dropouts/")}
    period, baseline, last_time, (head, gaps, _, doubts) = unpack(state["stream"])
    state["stream"] = pack([period, baseline, last_time, [head, gaps, doubts]])
    if "watch/alarms" in state:
        origin, alarms = unpack(state["watch/alarms"])
        state["watch/alarms"] = pack([origin, [(_record(record), time) for record, time in alarms]])
        state["watch/ports"], state["watch/evidence"] = pack(["", []]), pack([[], [], b""])
        state["watch/mutes"], state["watch/reissues"] = pack([]), pack({})
    if "snapshot/order" in state:
        previous, *rest = unpack(state["snapshot/order"])
        state["snapshot/order"] = pack([np.nan_to_num(previous).tolist(), *rest])
    for name in [name.removesuffix("/last") for name in state if name.count("/") == 1 and name.endswith("/last")]:
        state |= nest(name, _open_ticks(part(name, state), period))
        del state[f"{name}/last"], state[f"{name}/last_tick_and_rate"]
    return state


def open_alarms_of_version_1(state: State) -> tuple[AlarmRecord, ...]:
    _, alarms = unpack(state["watch/alarms"]) if "watch/alarms" in state else (0, [])
    return tuple(msgspec.convert(_record(record), AlarmRecord) for record, _ in alarms)


def _record(old: dict[str, Any]) -> dict[str, Any]:
    kind = "coupling" if old["detector"] == "subgraph" else "correlation"
    return old | {
        "kind": kind,
        "severity": "warning",
        "at": old.get("routers", old["nodes"]),
        "effects": [],
        "detail": "",
    }


def _open_ticks(old: State, period: float) -> State:
    last, table = _samples(old["last"]), SeriesTable(period)
    table.resume(last, *old["last_tick_and_rate"])
    return {"held": _samples(old["held"]).view(np.uint8), **nest("table", table.export_state())}


def _samples(packed: Samples) -> Samples:
    """Every series was a part of its own. The table takes a series' present identity from its next sample."""
    old = packed.copy().view(_SAMPLE_1)
    new = np.zeros(len(old), SAMPLE)
    for column in ("series", "slot", "device", "counter", "position", "time"):
        new[column] = old[column]
    low = old["whole"] & np.uint64(0x7FF) * (old["whole"] >= 1 << 53)
    new["value"], new["rest"] = (old["whole"] - low).astype(float) + old["rest"], low
    new["part"], new["factor"] = old["series"].astype(np.uint32), 1
    return new
