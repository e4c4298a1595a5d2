"""What both stores share: each stream has two slots, written in turn, so the previous checkpoint is always kept."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from topowatchd.checkpoint.format import Checkpoint, Damaged, decode, encode
from topowatchd.formats.records import Partition

log = logging.getLogger(__name__)

SLOTS = 2


class Entry(NamedTuple):
    stream: str
    slot: int
    data: bytes | bytearray


class Store(Protocol):
    def locked(self) -> AbstractContextManager[None]:
        """Hold this while writing."""

    def refresh(self) -> None:
        """Learn what others have written. Call before `read`."""

    def read(self, stream: str, slot: int) -> bytes | None: ...

    def write(self, entries: Sequence[Entry], offsets: Mapping[Partition, int]) -> None:
        """Each entry is stored whole or not at all. `offsets` are the group's, by which a shared store is fenced."""


class Found(NamedTuple):
    checkpoint: Checkpoint | None
    damaged: int


def to_entry(checkpoint: Checkpoint) -> Entry:
    header = checkpoint.header
    return Entry(header.stream, header.sequence % SLOTS, encode(checkpoint))


def load_newest(store: Store, stream: str) -> Found:
    """The newest intact checkpoint. Raises `Unusable` if either slot is from a newer version."""
    newest, damaged = _find_newest(store, stream)
    if newest is not None:
        newest = Checkpoint(newest.header, {name: array.copy() for name, array in newest.state.items()})
    return Found(newest, damaged)


def _find_newest(store: Store, stream: str) -> Found:
    intact, damaged = [], 0
    for slot in range(SLOTS):
        if (data := store.read(stream, slot)) is not None:
            try:
                intact.append(decode(data))
            except Damaged as error:
                log.error("stream %r: passing over the checkpoint in slot %d: %s", stream, slot, error)
                damaged += 1
    return Found(max(intact, key=lambda checkpoint: checkpoint.header.sequence, default=None), damaged)
