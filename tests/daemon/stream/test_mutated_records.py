"""100,000 damaged records, between good ones, cause no crash and change no alarm."""

import json
import random

import msgspec
import numpy as np
import pytest

from support.collectors import FORMATS, counter_records, sample, settings
from support.streams import PERIOD, START, Driver, planted, ring
from topowatchd.formats.records import REASONS
from topowatchd.formats.snapshots import encode_snapshot

NET = ring(10)
SIGNAL = planted(1000, 10, start=800, stop=900)
FRAGMENTS = [b"NaN", b"-Infinity", b"1e999", b"null", b"true", b"[]", b"{}", b'"', b"\\", b"\\ud800", b"\x00", b"\xff"]
FRAGMENTS += [
    b"9" * 5000,
    b"[" * 3000,
    b"\x91" * 3000,
    b"\xdd\xff\xff\xff\xff",
    b"\xc6\xff\xff\xff\xff",
    b"\xd7\xff",
    b"\n",
]
ODD_VALUES = [
    None,
    True,
    "",
    "x",
    "\u0663",
    -1,
    2**64,
    10**400,
    1e308,
    float("nan"),
    float("inf"),
    [],
    {},
    [[1]],
    {"a": 1},
]


def mutate(record, rng):
    start = rng.randrange(len(record))
    stop = min(len(record), start + rng.choice([0, 1, 1, 4, 30]))
    match rng.randrange(8):
        case 0:
            return record[:start] if rng.random() < 0.9 else None
        case 1:
            return record[:start] + rng.randbytes(stop - start) + record[stop:]
        case 2:
            return record[:start] + record[stop:]
        case 3:
            return record[:start] + bytes([record[start] ^ 1 << rng.randrange(8)]) + record[start + 1 :]
        case 4 | 5 if record[:1] in b"{[":
            return json.dumps(with_odd_value(json.loads(record), rng)).encode()
    return record[:start] + rng.choice(FRAGMENTS) + record[stop:]


def with_odd_value(document, rng):
    if not isinstance(document, dict | list) or not document or rng.random() < 0.15:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(document) if isinstance(document, dict) else range(len(document)))
    document[key] = with_odd_value(document[key], rng)
    return document


def check(good_by_tick, originals_for, mutants_per_tick, **keys):
    """Mutants come from records for ticks that are closed, or years away: one that is still a well-formed
    record for a tick about to come would be no bad record, but a wrong value."""
    rng = random.Random(0)
    clean, disturbed = (Driver(NET, false_alarm_every=10**6, **keys) for _ in range(2))
    for tick, good in enumerate(good_by_tick):
        clean.feed(good)
        disturbed.feed(good)
        if tick >= 20:
            originals = originals_for(tick, rng)
            disturbed.feed([mutate(rng.choice(originals), rng) for _ in range(mutants_per_tick)])
    assert disturbed.alarms == clean.alarms != []
    assert len(disturbed.rejections) > 0.6 * mutants_per_tick * 980
    assert {reason: count for reason, count in disturbed.stream.view().rejected.items() if count} == disturbed.reasons
    return disturbed


def test_snapshots():
    def originals_for(tick, rng):
        time = START + rng.choice([-(10**8), -(10**8), 10**9]) + rng.randrange(10**7)
        listed = {"time": time, "order": NET.order, "values": SIGNAL[tick].tolist()}
        encoded = [encode_snapshot(NET, time, SIGNAL[tick], encoding) for encoding in ("json", "msgpack", "packed")]
        return [*encoded, json.dumps(listed).encode(), msgspec.msgpack.encode(listed)]

    good = [[encode_snapshot(NET, START + tick * PERIOD, row)] for tick, row in enumerate(SIGNAL)]
    disturbed = check(good, originals_for, 62)
    assert disturbed.stream.view().snapshots == len(SIGNAL)
    unseen = set(REASONS) - disturbed.reasons.keys()
    assert unseen <= {"corrupt", "missing_tag", "unknown_stream", "wrong_partition", "no_known_nodes"}


@pytest.mark.parametrize("format", FORMATS)
def test_collectors(format):
    def originals_for(tick, rng):
        return [sample(rng.choice(NET.nodes), rng.choice([-(10**7), 10**8]) + rng.randrange(10**6), 5, format=format)]

    records = np.array([record for *_, record in counter_records(SIGNAL, NET.nodes, format)], object)
    check(records.reshape(-1, 10).tolist(), originals_for, 9, **settings(format))
