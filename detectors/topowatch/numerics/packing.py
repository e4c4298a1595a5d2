"""Plain data as an array of bytes, for state that is not numeric."""

from typing import Any

import msgspec
import numpy as np

from topowatch.numerics.arrays import Array


def pack(value: object) -> Array:
    return np.frombuffer(msgspec.msgpack.encode(value, enc_hook=np.generic.item), np.uint8).copy()


def unpack(array: Array, kind: Any = Any) -> Any:
    return msgspec.msgpack.decode(array.tobytes(), type=kind)
