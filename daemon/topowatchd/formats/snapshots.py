"""Snapshot records: one value for each node, as JSON or MessagePack, by name or by position."""

import json
from collections import defaultdict
from datetime import datetime
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from topowatch.graph.cabling import Role
from topowatchd.formats.records import MAX_MAGNITUDE, UNREADABLE, BadRecord, payload, unreadable
from topowatchd.text.names import UnknownNames
from topowatchd.text.times import format_time, parse_time
from topowatchd.topology.model import Topology
from topowatchd.topology.slots import Slots

Encoding = Literal["auto", "json", "msgpack", "packed"]
Ports = dict[Role, dict[str, float | None]]
_MOST_NODES_BY_NAME = 1000
_MESSAGEPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])


class _Json(msgspec.Struct, gc=False):
    time: str | float
    values: dict[str, float | None] | list[float | None]
    order: str | None = None
    ports: Ports = {}
    unit: str = ""


class _MessagePack(msgspec.Struct, gc=False):
    time: msgspec.Raw
    values: msgspec.Raw
    order: str | None = None
    ports: msgspec.Raw = msgspec.Raw(b"\x80")
    unit: str = ""


_decode_json = msgspec.json.Decoder(_Json).decode
_decode_envelope = msgspec.msgpack.Decoder(_MessagePack).decode
_decode_values = msgspec.msgpack.Decoder(dict[str | int, float | None] | list[float | None] | memoryview).decode
_decode_ports = msgspec.msgpack.Decoder(Ports).decode


class _Layout:
    """Producers send the same names in the same order each time, so they are looked up once."""

    def __init__(self, slots: Slots, names: list[Any], role: Role | None) -> None:
        self.names, texts = names, list(map(str, names))
        found = np.array([slots.find(text, role) for text in texts], np.intp)
        # Where two names lead to one slot, the topology's own spelling is written last.
        exact = [slot >= 0 and slots.name(slot) == text for slot, text in zip(found.tolist(), texts, strict=True)]
        order = np.argsort(exact, kind="stable")
        self.known = order[found[order] >= 0]
        self.slots = found[self.known]
        self.strangers = [texts[at] for at in np.flatnonzero(found < 0) if not slots.split(texts[at])]


class SnapshotDecoder:
    """Decodes one stream's records. Values under unknown names are counted, and the rest is used."""

    def __init__(self, slots: Slots, unknown: UnknownNames) -> None:
        self._topology, self._slots, self._unknown = slots.topology, slots, unknown
        self._layouts: dict[Role | None, _Layout] = {}

    def decode(self, value: bytes | None) -> tuple[float, NDArray[np.float64]]:
        """The record's time and its values by slot. Raises BadRecord."""
        snapshot, slots = _parse(payload(value)), self._slots
        time, values = snapshot.time, snapshot.values
        try:
            seconds = parse_time(time.timestamp() if isinstance(time, datetime) else time)
        except ValueError as error:
            raise BadRecord("bad_time", str(error)) from None
        if isinstance(values, dict):
            row = self._by_name(np.empty(0), {None: values, **snapshot.ports})
        else:
            row = self._by_position(values, snapshot.order)
            row = self._by_name(row, {**snapshot.ports}) if snapshot.ports else row
        if np.fmax.reduce(row) > MAX_MAGNITUDE or np.fmin.reduce(row) < -MAX_MAGNITUDE:
            name = slots.name(int(np.nanargmax(np.abs(row))))
            raise BadRecord("infinite", f"the value of {name!r} is infinite, or beyond {MAX_MAGNITUDE:g}")
        slots.unit = snapshot.unit[:40] or slots.unit
        return seconds, row

    def _by_name(self, row: NDArray[np.float64], by_role: dict[Any, dict[Any, float | None]]) -> NDArray[np.float64]:
        for role, values in by_role.items():
            if role not in self._layouts or list(values) != self._layouts[role].names:
                self._layouts[role] = _Layout(self._slots, list(values), role)
        layouts = [self._layouts[role] for role in by_role]
        if strangers := [name for layout in layouts for name in layout.strangers]:
            self._unknown.add(strangers)
            if not len(row) and not any(len(layout.known) for layout in layouts):
                raise BadRecord("no_known_nodes", f"none of its names, such as {strangers[0]!r}, is a node")
        row = self._slots.widen(row)
        for layout, values in zip(layouts, by_role.values(), strict=True):
            row[layout.slots] = np.array(list(values.values()), dtype=np.float64)[layout.known]
        return row

    def _by_position(self, values: list[float | None] | memoryview, order: str | None) -> NDArray[np.float64]:
        count = len(self._topology.nodes)
        if order != self._topology.order:
            raise BadRecord("wrong_order", f"`order` is {order!r:.40}, and the topology's is {self._topology.order!r}")
        if isinstance(values, list):
            if len(values) != count:
                raise BadRecord("wrong_length", f"{len(values)} values for {count} nodes")
            return np.array(values, dtype=np.float64)
        if len(values) not in (4 * count, 8 * count):
            raise BadRecord("wrong_length", f"{len(values)} bytes are not {count} floats of 4 or 8 bytes")
        with np.errstate(invalid="ignore"):  # multiplying turns a signalling NaN into an ordinary one
            row: NDArray[np.float64] = np.multiply(np.frombuffer(values, f"<f{len(values) // count}"), 1.0, dtype=float)
        return row


def _parse(value: bytes) -> _Json:
    try:
        if value[0] in _MESSAGEPACK_MAPS:
            # Reading the envelope first proves that each length in it is real before memory is set aside for it.
            envelope = _decode_envelope(value)
            time = msgspec.msgpack.decode(envelope.time)
            if type(time) not in (str, int, float, datetime):
                raise BadRecord("wrong_type", "`time` is neither text, a number nor a timestamp")
            values: Any = _decode_values(envelope.values)
            return _Json(time, values, envelope.order, _decode_ports(envelope.ports), envelope.unit)
        try:
            snapshot = _decode_json(value)
        except msgspec.DecodeError:
            if b"NaN" not in value and b"Infinity" not in value:
                raise
            snapshot = msgspec.convert(json.loads(value), _Json)  # not JSON, but what Python's json.dumps writes
        return snapshot
    except UNREADABLE as error:
        raise unreadable(error) from None


def encode_snapshot(
    topology: Topology, time: float, row: NDArray[np.float64], encoding: Encoding = "auto", **more: Any
) -> bytes:
    """A record from which exactly these values of the nodes are read back."""
    if encoding == "auto":
        encoding = "json" if len(row) <= _MOST_NODES_BY_NAME else "packed"
    snapshot = {"time": format_time(time) if time % 1 == 0 else float(time)}
    if encoding == "packed":
        narrow = row.astype("<f4")
        packed = narrow if np.array_equal(narrow, row, equal_nan=True) else row.astype("<f8")
        return msgspec.msgpack.encode(snapshot | {"order": topology.order, "values": packed.tobytes()} | more)
    named = snapshot | {"values": dict(zip(topology.nodes, row.tolist(), strict=True))} | more
    return msgspec.json.encode(named) if encoding == "json" else msgspec.msgpack.encode(named)


def encode_tick(slots: Slots, time: float, row: NDArray[np.float64], encoding: Encoding = "auto") -> bytes:
    """The same for a row of slots, with each port's own values."""
    ports: dict[str, dict[str, float]] = defaultdict(dict)
    for slot, value in zip(slots.ports, row[slots.nodes :].tolist(), strict=False):
        if value == value:
            ports[slot.role][slot.port] = value
    more = {key: value for key, value in (("ports", dict(ports)), ("unit", slots.unit)) if value}
    return encode_snapshot(slots.topology, time, slots.to_nodes(slots.widen(row)), encoding, **more)
