"""Snapshot records: one value for each node, as JSON or MessagePack, by name or by position."""

import json
from datetime import datetime
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from topowatchd.formats.records import MAX_MAGNITUDE, UNREADABLE, BadRecord, payload, unreadable
from topowatchd.text.names import UnknownNames
from topowatchd.text.times import format_time, parse_time
from topowatchd.topology.model import Topology
from topowatchd.topology.slots import Slots

Encoding = Literal["auto", "json", "msgpack", "packed"]
_MOST_NODES_BY_NAME = 1000
_MESSAGEPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])


class _Json(msgspec.Struct, gc=False):
    time: str | float
    values: dict[str, float | None] | list[float | None]
    order: str | None = None


class _MessagePack(msgspec.Struct, gc=False):
    time: msgspec.Raw
    values: msgspec.Raw
    order: str | None = None


_decode_json = msgspec.json.Decoder(_Json).decode
_decode_envelope = msgspec.msgpack.Decoder(_MessagePack).decode
_decode_values = msgspec.msgpack.Decoder(dict[str | int, float | None] | list[float | None] | memoryview).decode


class SnapshotDecoder:
    """Decodes one stream's records. Values under unknown names are counted, and the rest is used."""

    def __init__(self, topology: Topology, unknown: UnknownNames) -> None:
        self._topology = topology
        self._slots = Slots(topology)
        self._unknown = unknown
        self._learn_layout([])

    def decode(self, value: bytes | None) -> tuple[float, NDArray[np.float64]]:
        """The record's time and its values in node order. Raises BadRecord."""
        time, values, order = _parse(payload(value))
        try:
            seconds = parse_time(time.timestamp() if isinstance(time, datetime) else time)
        except ValueError as error:
            raise BadRecord("bad_time", str(error)) from None
        row = self._by_name(values) if isinstance(values, dict) else self._by_position(values, order)
        if np.fmax.reduce(row) > MAX_MAGNITUDE or np.fmin.reduce(row) < -MAX_MAGNITUDE:
            node = self._topology.nodes[int(np.nanargmax(np.abs(row)))]
            raise BadRecord("infinite", f"the value of {node!r} is infinite, or beyond {MAX_MAGNITUDE:g}")
        return seconds, row

    def _learn_layout(self, names: list[Any]) -> None:
        """Producers send the same names in the same order each time, so they are looked up once."""
        slots = self._slots.locate(map(str, names))
        self._names = names
        self._known = np.flatnonzero(slots >= 0)
        self._known_slots = slots[self._known]
        self._strangers = [str(names[position]) for position in np.flatnonzero(slots < 0)]

    def _by_name(self, values: dict[Any, float | None]) -> NDArray[np.float64]:
        if (names := list(values)) != self._names:
            self._learn_layout(names)
        if self._strangers:
            self._unknown.add(self._strangers)
            if not len(self._known):
                raise BadRecord("no_known_nodes", f"none of its names, such as {self._strangers[0]!r}, is a node")
        row = np.full(len(self._slots), np.nan)
        row[self._known_slots] = np.array(list(values.values()), dtype=np.float64)[self._known]
        return self._slots.to_nodes(row)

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


def _parse(value: bytes) -> tuple[Any, Any, str | None]:
    try:
        if value[0] in _MESSAGEPACK_MAPS:
            # Reading the envelope first proves that each length in it is real before memory is set aside for it.
            envelope = _decode_envelope(value)
            time = msgspec.msgpack.decode(envelope.time)
            if type(time) not in (str, int, float, datetime):
                raise BadRecord("wrong_type", "`time` is neither text, a number nor a timestamp")
            return time, _decode_values(envelope.values), envelope.order
        try:
            snapshot = _decode_json(value)
        except msgspec.DecodeError:
            if b"NaN" not in value and b"Infinity" not in value:
                raise
            snapshot = msgspec.convert(json.loads(value), _Json)  # not JSON, but what Python's json.dumps writes
        return snapshot.time, snapshot.values, snapshot.order
    except UNREADABLE as error:
        raise unreadable(error) from None


def encode_snapshot(topology: Topology, time: float, row: NDArray[np.float64], encoding: Encoding = "auto") -> bytes:
    """A record from which exactly these values are read back."""
    if encoding == "auto":
        encoding = "json" if len(row) <= _MOST_NODES_BY_NAME else "packed"
    stamp = format_time(time) if time % 1 == 0 else float(time)
    if encoding == "packed":
        narrow = row.astype("<f4")
        packed = narrow if np.array_equal(narrow, row, equal_nan=True) else row.astype("<f8")
        return msgspec.msgpack.encode({"time": stamp, "order": topology.order, "values": packed.tobytes()})
    snapshot = {"time": stamp, "values": dict(zip(topology.nodes, row.tolist(), strict=True))}
    return msgspec.json.encode(snapshot) if encoding == "json" else msgspec.msgpack.encode(snapshot)
