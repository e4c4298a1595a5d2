"""Raw records, and why one can be refused."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import msgspec

MAX_RECORD_BYTES = 64 << 20
MAX_MAGNITUDE = 1e30
"""Larger values count as infinite: their squares would overflow the detectors' sums."""

Partition = tuple[str, int]
"""A topic and a partition number."""

Reason = Literal[
    "corrupt",
    "tombstone",
    "too_large",
    "malformed",
    "wrong_type",
    "bad_time",
    "wrong_length",
    "wrong_order",
    "infinite",
    "missing_tag",
    "no_known_nodes",
    "duplicate",
    "late",
    "future",
    "unknown_stream",
    "wrong_partition",
]
REASONS: tuple[Reason, ...] = get_args(Reason)


class Record(NamedTuple):
    """The fields that topowatch uses of kafka-python's records, which are passed on unconverted."""

    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    timestamp: int
    """Epoch milliseconds."""


Records = Sequence[Record]


class Lost(bytes):
    """The empty value of a record that the broker could not deliver intact. Its key is lost too."""

    why: str

    def __new__(cls, why: str) -> "Lost":
        lost = super().__new__(cls)
        lost.why = why
        return lost


class Rejection(NamedTuple):
    reason: Reason
    detail: str
    record: Record | None
    """None if the record was no longer at hand when it turned out to be bad."""


class BadRecord(Exception):
    """A record cannot be used."""

    def __init__(self, reason: Reason, detail: str) -> None:
        self.reason: Reason = reason
        self.detail = detail[:300]

    def of(self, record: Record | None) -> Rejection:
        return Rejection(self.reason, self.detail, record)


UNREADABLE = (ValueError, OverflowError, RecursionError, msgspec.DecodeError)
"""What the decoders raise on bad bytes."""


def unreadable(error: Exception) -> BadRecord:
    if isinstance(error, RecursionError):
        return BadRecord("too_large", "nested too deeply")
    return BadRecord("wrong_type" if isinstance(error, msgspec.ValidationError) else "malformed", str(error))


def payload(value: bytes | None) -> bytes:
    """A record's value, if it is worth decoding."""
    if value is None:
        raise BadRecord("tombstone", "the record has no value")
    if not value:
        if isinstance(value, Lost):
            raise BadRecord("corrupt", value.why)
        raise BadRecord("malformed", "the record is empty")
    if len(value) > MAX_RECORD_BYTES:
        raise BadRecord("too_large", f"{len(value):,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    return value
