from pathlib import Path

import numpy as np
import pytest

from support.telemetry import NODES, RING, Source, feed
from topowatchd.checkpoint.directory import DirectoryStore
from topowatchd.checkpoint.format import Checkpoint, Damaged, Header, Position, decode, encode
from topowatchd.checkpoint.store import load_newest, to_entry
from topowatchd.config.stream import Duration, StreamConfig
from topowatchd.inputs.topology import Topology
from topowatchd.stream import Stream

HEADER = Header(stream="core", sequence=3, written=1.5, order="abc", positions=(Position("t", "id", 2, 2**40),))
STATE = {
    "transposed": np.arange(6.0).reshape(2, 3).T,
    "scalar": np.array(2**64 - 1, dtype=np.uint64),
    "empty": np.zeros((0, 4), dtype=np.float32),
    "odd": np.array([np.nan, -0.0, np.inf]),
    "names": np.array([b"ams", b"frankfurt"]),
    "mask": np.array([True, False]),
}


def test_arrays_come_back_bit_for_bit_and_writable(tmp_path):
    DirectoryStore(tmp_path).write([to_entry(Checkpoint(HEADER, STATE))], {})
    restored = load_newest(DirectoryStore(tmp_path), "core").checkpoint
    assert restored.header == HEADER
    assert {name: (it.dtype, it.shape, it.tobytes(), it.flags.writeable) for name, it in restored.state.items()} == {
        name: (it.dtype, it.shape, it.tobytes(), True) for name, it in STATE.items()
    }


def test_every_truncation_and_every_flipped_byte_is_damage():
    data = encode(Checkpoint(HEADER, STATE))
    for at in range(len(data)):
        for spoiled in (data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]):
            with pytest.raises(Damaged):
                decode(spoiled)


def test_python_objects_are_never_stored():
    with pytest.raises(TypeError, match="holds Python objects"):
        encode(Checkpoint(HEADER, {"bad": np.array([{}])}))


def test_a_version_1_file_still_carries_on_in_mid_incident(tmp_path):
    """If this fails, deployed state has become unreadable. Convert it in a new version; do not rewrite the file."""
    store = DirectoryStore(tmp_path)
    store.path("core", 1).write_bytes(Path(__file__).with_name("version-1.checkpoint").read_bytes())
    checkpoint = load_newest(store, "core").checkpoint
    assert checkpoint.header.positions == (Position("core", "a-topic-id", 0, 800),)
    stream = Stream("core", StreamConfig(topic="core", topology=Path(), period=Duration(10)), Topology(RING))
    stream.restore_state(checkpoint.state)
    open_ids = {alarm.firing.id for alarm in stream.view().open_alarms}
    assert open_ids and stream.view().status.ready
    alarms = feed(stream, Source("core", "core", first=720).take(1320)[800:])
    assert open_ids <= {alarm.id for alarm in alarms if alarm.state == "resolved"}
    assert any(alarm.state == "firing" and len(set(NODES[5:10]) & set(alarm.nodes)) >= 2 for alarm in alarms)
