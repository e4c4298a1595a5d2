import numpy as np
import pytest

from topowatchd.checkpoint.directory import DirectoryStore
from topowatchd.checkpoint.format import Checkpoint, Damaged, Header, decode, encode
from topowatchd.checkpoint.store import load_newest, to_entry
from topowatchd.sources.source import Offset

HEADER = Header(stream="core", sequence=3, written=1.5, order="abc", position=(Offset("t", "id", 2, 2**40),))
STATE = {
    "transposed": np.arange(6.0).reshape(2, 3).T,
    "scalar": np.array(2**64 - 1, dtype=np.uint64),
    "empty": np.zeros((0, 4), dtype=np.float32),
    "odd": np.array([np.nan, -0.0, np.inf]),
    "names": np.array([b"ams", b"frankfurt"]),
    "mask": np.array([True, False]),
}


def test_arrays_come_back_bit_for_bit_and_writable(tmp_path):
    DirectoryStore(tmp_path).write([to_entry(Checkpoint(HEADER, STATE))])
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
