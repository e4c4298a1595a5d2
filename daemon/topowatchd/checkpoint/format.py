"""The bytes of a checkpoint: magic, version, a MessagePack body, and the SHA-256 of all three.

That envelope is the same in every version, so damage can be told from a format that is merely newer.
"""

import hashlib
import struct
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from topowatchd.checkpoint.migration import from_version_1, open_alarms_of_version_1
from topowatchd.errors import InputError
from topowatchd.sources.source import Position
from topowatchd.stream import AlarmRecord

VERSION = 2
_MAGIC = b"topowatch checkpoint"
_HEAD = struct.Struct(f"<{len(_MAGIC)}sI")
_DIGEST_BYTES = 32


class Damaged(Exception):
    """The bytes are not what was written."""


class Unusable(InputError):
    """The checkpoint is intact, but not for this version or config. It must not be overwritten unasked."""


class Header(Struct, frozen=True, kw_only=True):
    stream: str
    sequence: int
    """Counts the stream's checkpoints, from whichever replica."""
    written: float
    """Epoch seconds."""
    order: str
    """The fingerprint of the node list."""
    position: Position = field(name="positions")
    announced: tuple[AlarmRecord, ...] = ()
    """The open alarms, unless a replay raised them. A journal that is lost starts again from these."""


class Checkpoint(Struct, frozen=True):
    header: Header
    state: dict[str, NDArray[Any]]


class _Array(Struct, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    data: memoryview


class _Body(Struct):
    header: Header
    arrays: dict[str, _Array]


def encode(checkpoint: Checkpoint) -> bytearray:
    arrays = {}
    for name, array in checkpoint.state.items():
        if array.dtype.hasobject:
            raise TypeError(f"state array {name} holds Python objects")
        arrays[name] = _Array(array.dtype.str, array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    data = bytearray(_HEAD.pack(_MAGIC, VERSION))
    msgspec.msgpack.Encoder().encode_into(_Body(checkpoint.header, arrays), data, -1)
    data += hashlib.sha256(data).digest()
    return data


def decode(data: bytes) -> Checkpoint:
    """The arrays are views of `data`, read-only and perhaps unaligned."""
    signed = memoryview(data)[:-_DIGEST_BYTES]
    if not data.startswith(_MAGIC) or hashlib.sha256(signed).digest() != data[-_DIGEST_BYTES:]:
        raise Damaged("its checksum does not match")
    _, version = _HEAD.unpack_from(data)
    if version > VERSION:
        raise Unusable(f"a newer topowatch wrote its checkpoint (format {version}; this one reads up to {VERSION})")
    body = msgspec.msgpack.decode(signed[_HEAD.size :], type=_Body)
    state = {name: np.frombuffer(it.data, it.dtype).reshape(it.shape) for name, it in body.arrays.items()}
    if version > 1:
        return Checkpoint(body.header, state)
    announced = open_alarms_of_version_1(state) if body.header.position else ()
    return Checkpoint(msgspec.structs.replace(body.header, announced=announced), from_version_1(state))
