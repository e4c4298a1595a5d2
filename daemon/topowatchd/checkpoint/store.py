"""What both stores share: each stream has two slots, written in turn, so the previous checkpoint is always kept.

A third slot holds the journal of its alarms, in the same envelope.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np

from topowatchd.checkpoint.format import Checkpoint, Damaged, Header, decode, encode

log = logging.getLogger(__name__)

SLOTS = 2
JOURNAL_SLOT = SLOTS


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

    def write(self, entries: Sequence[Entry]) -> None:
        """Each entry is stored whole or not at all. A shared store may raise `Fenced`."""

    def stamp(self, stream: str) -> object:
        """Changes when any of the stream's slots is written. Reads none of them."""

    def streams(self, besides: Collection[str]) -> set[str]:
        """Those of which anything is stored."""

    def remake(self) -> bool:
        """Make the store again if it has been deleted under the running daemon, and say so. Cheap."""


class Found(NamedTuple):
    checkpoint: Checkpoint | None
    damaged: int


def to_entry(checkpoint: Checkpoint) -> Entry:
    header = checkpoint.header
    return Entry(header.stream, header.sequence % SLOTS, encode(checkpoint))


def journal_entry(stream: str, journal: bytes) -> Entry:
    header = Header(stream=stream, sequence=0, written=0, order="", position=())
    return Entry(stream, JOURNAL_SLOT, encode(Checkpoint(header, {"journal": np.frombuffer(journal, np.uint8)})))


def load_journal(store: Store, stream: str) -> bytes | None:
    if (data := store.read(stream, JOURNAL_SLOT)) is not None:
        try:
            return decode(data).state["journal"].tobytes()
        except Damaged as error:
            log.error("stream %r: passing over the journal of its alarms: %s", stream, error)
    return None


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
