import hashlib
import json
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest

from support.streams import START, ring
from topowatchd.formats.records import MAX_RECORD_BYTES, BadRecord
from topowatchd.formats.snapshots import SnapshotDecoder, encode_snapshot
from topowatchd.text.names import UnknownNames
from topowatchd.topology.slots import Slots

TOPOLOGY = ring(3)
ORDER = hashlib.sha256(b"r0\nr1\nr2").hexdigest()[:16]
ROW = [1.5, np.nan, -3.0]


def as_json(**fields):
    return json.dumps({"time": START, **fields}).encode()


def as_msgpack(**fields):
    return msgspec.msgpack.encode({"time": START, **fields})


def decode(record, unknown=None):
    return SnapshotDecoder(Slots(TOPOLOGY), unknown or UnknownNames()).decode(record)


GOOD = {
    "null": as_json(values={"r0": 1.5, "r1": None, "r2": -3}),
    "absent and reordered": as_json(values={"r2": -3, "r0": 1.5}),
    "bare NaN": as_json(values={"r0": 1.5, "r1": float("nan"), "r2": -3}),
    "RFC 3339": as_json(time="2027-01-15T09:00:00+01:00", values={"r0": 1.5, "r2": -3}),
    "other keys": as_json(values={"r0": 1.5, "r2": -3}, producer={"version": [1]}),
    "list": as_json(values=[1.5, None, -3], order=ORDER),
    "list with NaN": as_json(values=ROW, order=ORDER),
    "MessagePack": as_msgpack(values={"r0": 1.5, "r2": -3}),
    "MessagePack timestamp": as_msgpack(time=datetime.fromtimestamp(START, UTC), values=ROW, order=ORDER),
    "float32": as_msgpack(values=np.array(ROW, "<f4").tobytes(), order=ORDER),
    "float64": as_msgpack(values=np.array(ROW, "<f8").tobytes(), order=ORDER),
}
BAD = [
    ("tombstone", None),
    ("malformed", b""),
    ("malformed", b"\xff\xfe\x00garbage"),
    ("malformed", as_json(values={"r0": 1})[:-2]),
    ("malformed", b'{"time": 1, "values": {"r\xff": 1}}'),
    ("malformed", b"\x82\xa4time\x01\xa6values\xdd\x7f\xff\xff\xff\x01"),
    ("too_large", b" " * (MAX_RECORD_BYTES + 1)),
    ("too_large", b'{"x":' + b"[" * 100_000),
    ("too_large", b"\x81\xa1x" + b"\x91" * 100_000),
    ("wrong_type", b"[1, 2]"),
    ("wrong_type", as_json()),
    ("wrong_type", as_json(values={"r0": "1"})),
    ("wrong_type", as_json(values={"r0": True})),
    ("wrong_type", as_json(values={"r0": [1], "r1": float("nan")})),
    ("wrong_type", as_msgpack(time=None, values={"r0": 1})),
    ("bad_time", as_json(time="yesterday", values={"r0": 1})),
    ("bad_time", as_json(time="2027-01-15T08:00:00", values={"r0": 1})),
    ("bad_time", as_json(time=START * 1000, values={"r0": 1})),
    ("bad_time", as_json(time=float("nan"), values={"r0": 1})),
    ("bad_time", as_json(time=-1, values={"r0": 1})),
    ("wrong_order", as_json(values=[1, 2, 3])),
    ("wrong_order", as_json(values=[1, 2, 3], order=ring(4).order)),
    ("wrong_length", as_json(values=[1, 2], order=ORDER)),
    ("wrong_length", as_msgpack(values=bytes(16), order=ORDER)),
    ("infinite", as_json(values={"r0": float("inf")})),
    ("infinite", as_json(values={"r0": -1e200})),
    ("infinite", as_msgpack(values=np.array([0, np.nan, -np.inf], "<f4").tobytes(), order=ORDER)),
    ("no_known_nodes", as_json(values={"elsewhere": 1})),
]


@pytest.mark.parametrize("spelling", GOOD)
def test_every_spelling_gives_the_same_row(spelling):
    time, row = decode(GOOD[spelling])
    assert time == START
    np.testing.assert_array_equal(row, ROW)


@pytest.mark.parametrize(("reason", "record"), BAD, ids=[f"{i}-{reason}" for i, (reason, _) in enumerate(BAD)])
def test_a_bad_record_is_refused_with_its_reason(reason, record):
    with pytest.raises(BadRecord) as refused:
        decode(record)
    assert refused.value.reason == reason


def test_unknown_names_are_counted_and_the_rest_is_used():
    unknown = UnknownNames()
    decoder = SnapshotDecoder(Slots(TOPOLOGY), unknown)
    for _ in range(2):
        _, row = decoder.decode(as_json(values={"x": 9, "r2": 2}))
    np.testing.assert_array_equal(row, [np.nan, np.nan, 2])
    assert (unknown.values, list(unknown.names)) == (2, ["x"])


@pytest.mark.parametrize("encoding", ["json", "msgpack", "packed"])
@pytest.mark.parametrize("time", [START, START + 0.1])
def test_encoding_loses_nothing(encoding, time):
    row = np.array([0.1, np.nan, 1e12 + 1])
    decoded_time, decoded = decode(encode_snapshot(TOPOLOGY, time, row, encoding))
    assert decoded_time == time
    np.testing.assert_array_equal(decoded, row)
