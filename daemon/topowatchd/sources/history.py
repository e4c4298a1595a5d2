"""A stream's past, read from its own source. It joins no group and writes nothing."""

import time
from collections.abc import Collection, Iterator
from contextlib import closing
from functools import partial

from topowatchd.config import Config
from topowatchd.errors import InputError
from topowatchd.formats.records import Partition, Record
from topowatchd.sources.background import in_background
from topowatchd.sources.kafka import KafkaTransport, Transport
from topowatchd.sources.prometheus.client import Client
from topowatchd.sources.prometheus.pager import Pager
from topowatchd.stream import Batch, Outcome, Stream
from topowatchd.ticks.routing import Router

_RECORDS_A_TURN, _LEAST_A_TURN = 50_000, 1000
_IDLE_MARKS = 3
"""A partition that is read to its end is credited after so many."""


def replay_history(config: Config, stream: Stream, seconds: float) -> Iterator[tuple[Outcome, float]]:
    """Feed the stream its last so many seconds. Yields what that brings, with the share that is done."""
    if stream.config.topics:
        with closing(KafkaTransport(config.require_kafka())) as transport:
            yield from _from_kafka(transport, config, stream, seconds)
    else:
        with closing(Client(config.require_prometheus())) as client:
            yield from _from_prometheus(client, stream, seconds)


def _from_prometheus(client: Client, stream: Stream, seconds: float) -> Iterator[tuple[Outcome, float]]:
    """The next page is on its way while one is worked on."""
    read = partial(Pager(stream.config, stream.topology).read, client)
    page = read(round(max(client.now() - seconds, 0), 3))
    while True:
        following = in_background(partial(read, page.window.until)) if page.behind else None
        yield stream.feed(Batch((stream.name, 0), [], page.window)), 1 - page.behind / seconds
        if following is None:
            return
        page = following.result()


def _from_kafka(
    transport: Transport, config: Config, stream: Stream, seconds: float
) -> Iterator[tuple[Outcome, float]]:
    """Partitions take turns, each with the same share of its records, so that none gets far ahead."""
    partitions = _partitions(transport, stream.config.topics)
    offsets, ends = (
        transport.first_offsets(partitions, max(time.time() - seconds, 0)),
        transport.end_offsets(partitions),
    )
    sizes = {partition: ends[partition] - offsets[partition] for partition in partitions}
    total, router = sum(sizes.values()), Router(config.streams)
    stream.assign(partitions)
    while unread := [partition for partition in partitions if offsets[partition] < ends[partition]]:
        ahead = stream.ahead()
        for partition in [it for it in unread if it not in ahead] or unread:
            turn = max(_RECORDS_A_TURN * sizes[partition] // total, _LEAST_A_TURN) if len(unread) > 1 else total
            start, offsets[partition] = offsets[partition], min(offsets[partition] + turn, ends[partition])
            for records in transport.read(partition, start, offsets[partition]):
                if batch := router.route(partition, records)[0].get(stream.name):
                    left = sum(ends.values()) - sum(offsets.values()) + offsets[partition] - records[-1].offset
                    yield stream.feed(batch), 1 - left / total
        done = [partition for partition in partitions if offsets[partition] >= ends[partition]]
        for _ in range(_IDLE_MARKS if done else 0):
            yield stream.mark_idle(done), 1 - (sum(ends.values()) - sum(offsets.values())) / total


def _partitions(transport: Transport, names: Collection[str]) -> list[Partition]:
    topics = transport.describe(names)
    if missing := [name for name in names if name not in topics]:
        raise InputError(f"topic {missing[0]} does not exist")
    return [(name, number) for name, topic in topics.items() for number in range(topic.partitions)]


def newest_records(transport: Transport, topics: Collection[str], count: int) -> list[Record]:
    partitions = _partitions(transport, topics)
    firsts, ends = transport.first_offsets(partitions), transport.end_offsets(partitions)
    records: list[Record] = []
    # Small partitions first, so that what they cannot supply falls to the larger ones.
    for done, partition in enumerate(sorted(partitions, key=lambda it: ends[it] - firsts[it])):
        start = max(firsts[partition], ends[partition] - (count - len(records)) // (len(partitions) - done))
        for batch in transport.read(partition, start, ends[partition]):
            records += batch
    return records
