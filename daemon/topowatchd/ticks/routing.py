"""Decides which stream a record belongs to."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from topowatchd.config.stream import StreamConfig
from topowatchd.formats.records import Lost, Partition, Record, Records, Rejection
from topowatchd.formats.window import Window


@dataclass(slots=True)
class Batch:
    """Consecutive records of one partition."""

    partition: Partition
    records: Records
    window: Window | None = None
    """From Prometheus, in place of records."""
    decoded: dict[Hashable, Any] = field(default_factory=dict)
    """Lets streams that pick the same metric share the work of decoding."""


class Router:
    """A snapshot goes to the stream that its key names. A collector's record goes to all who read its topic."""

    def __init__(self, streams: Mapping[str, StreamConfig]) -> None:
        self._by_key: dict[str, dict[bytes, str]] = defaultdict(dict)
        self._collectors: dict[str, list[str]] = defaultdict(list)
        for name, config in streams.items():
            for topic in config.topics:
                if config.format == "snapshot":
                    self._by_key[topic][name.encode()] = name
                else:
                    self._collectors[topic].append(name)

    def route(self, partition: Partition, records: Records) -> tuple[dict[str, Batch], list[Rejection]]:
        """Each stream's share of the records, and those that are no stream's."""
        by_key, collectors = self._by_key[partition[0]], self._collectors[partition[0]]
        only = next(iter(by_key.values())) if len(by_key) == 1 and not collectors else None
        shares: dict[str | None, list[Record]] = defaultdict(list)
        if by_key:
            for record in records:
                shares[by_key.get(bytes(record.key)) if record.key else only].append(record)
        others = shares.pop(None, []) if by_key else records
        batches = {name: Batch(partition, share) for name, share in shares.items() if name is not None}
        if collectors:
            return batches | (dict.fromkeys(collectors, Batch(partition, others)) if others else {}), []
        return batches, [_unrouted(record) for record in others]


def _unrouted(record: Record) -> Rejection:
    if isinstance(record.value, Lost):
        return Rejection("corrupt", record.value.why, record)
    if record.key:
        return Rejection("unknown_stream", f"its key {bytes(record.key[:80])!r} names no stream of this topic", record)
    return Rejection("unknown_stream", "it has no key, and its topic has several streams", record)
