"""One contract for both transports."""

import random
import time
import uuid
from contextlib import ExitStack, closing

import pytest

from support.waiting import wait_for
from topowatchd.config.kafka import KafkaConfig
from topowatchd.sources.kafka import Fenced, KafkaTransport, MemoryBroker, MemoryTransport, Message, Outage, Refused
from topowatchd.sources.kafka.placement import home_partition
from topowatchd.sources.kafka.protocol import Assignment, Claim


@pytest.fixture(params=["memory", "kafka"])
def connect(request):
    """Makes clients of one broker and one group."""
    memory, group = MemoryBroker(), uuid.uuid4().hex

    def client():
        if request.param == "memory":
            return MemoryTransport(memory)
        return KafkaTransport(KafkaConfig(brokers=request.getfixturevalue("broker").address, group=group))

    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(client()))


@pytest.fixture
def transport(connect):
    return connect()


@pytest.fixture
def topic(transport):
    name = uuid.uuid4().hex
    transport.create(name, 2)
    return name


def values(transport, partition, start=0):
    stop = transport.end_offsets([partition])[partition]
    return [record.value for batch in transport.read(partition, start, stop) for record in batch]


def assignments(*transports):
    """Poll all until each has a new assignment."""
    news = {}

    def poll():
        news.update({it: polled for it in transports if isinstance(polled := it.poll(0.05), Assignment)})
        return len(news) == len(transports)

    wait_for(poll, "a rebalance")
    return [news[transport] for transport in transports]


def join_alone(transport, topic):
    transport.join([Claim(((topic, 0),), 1), Claim(((topic, 1),), 1)])
    return assignments(transport)[0]


def poll_values(transport, count):
    found = []

    def poll():
        polled = transport.poll(0.05)
        found.extend(record.value for records in polled.values() for record in records)
        return len(found) >= count

    wait_for(poll, "records")
    return found


def test_describes_only_topics_that_exist_and_creates_none_by_asking(transport, topic):
    compacted = uuid.uuid4().hex
    assert transport.describe([topic, compacted]).keys() == {topic}
    transport.create(compacted, 3, compacted=True)
    transport.create(compacted, 3, compacted=True)
    found = transport.describe([topic, compacted])
    assert (found[topic].partitions, found[compacted].partitions) == (2, 3)
    assert found[topic].id != found[compacted].id
    assert (transport.is_compacted(topic), transport.is_compacted(compacted)) == (False, True)


def test_a_key_goes_to_its_home_partition_in_order(transport, topic):
    keys = [b"ams", b"fra", b"par", b"lon", b"mad", b"waw"]
    transport.send([Message(topic, key, key) for key in keys])
    for number in (0, 1):
        assert values(transport, (topic, number)) == [key for key in keys if home_partition(key, 2) == number] != []


def test_reads_a_range_of_offsets_with_its_tombstones(transport, topic):
    assert transport.send([Message(topic, b"k", value, 1) for value in (b"a", None, b"c", b"d")]) == [0, 1, 2, 3]
    assert [record.value for batch in transport.read((topic, 1), 1, 3) for record in batch] == [None, b"c"]


def test_finds_offsets_by_time(transport, topic):
    partition = (topic, 0)
    transport.send([Message(topic, None, b"old", 0)])
    time.sleep(0.01)
    between = time.time()
    transport.send([Message(topic, None, b"new", 0)])
    assert [transport.first_offsets([partition], since)[partition] for since in (0, between, between + 999)] == [
        0,
        1,
        2,
    ]


def test_finds_the_offsets_of_a_new_topic_among_known_ones(transport, topic):
    transport.end_offsets([(topic, 0)])
    new = uuid.uuid4().hex
    transport.create(new, 1)
    transport.send([Message(new, None, b"a")])
    assert transport.first_offsets([(topic, 0), (new, 0)], since=1) == {(topic, 0): 0, (new, 0): 0}
    assert transport.end_offsets([(topic, 0), (new, 0)]) == {(topic, 0): 0, (new, 0): 1}


def test_an_assignment_starts_paused_and_follows_seek_and_pause(transport, topic):
    transport.send([Message(topic, None, b"%d-%d" % (part, n), part) for part in (0, 1) for n in range(3)])
    assert not transport.group_is_active()
    assert join_alone(transport, topic) == Assignment({(topic, 0), (topic, 1)}, unbroken=False, run_anywhere=set())
    assert transport.group_is_active()
    assert not transport.poll(0.3)
    transport.seek({(topic, 0): 1, (topic, 1): 2})
    transport.fetch_only({(topic, 0)})
    assert poll_values(transport, 2) == [b"0-1", b"0-2"]
    assert transport.position((topic, 0)) == 3
    transport.fetch_only({(topic, 0), (topic, 1)})
    assert poll_values(transport, 1) == [b"1-2"]


def test_an_offset_out_of_range_is_not_skipped_silently(transport, topic):
    join_alone(transport, topic)
    transport.seek({(topic, 0): 50, (topic, 1): 0})
    transport.fetch_only({(topic, 0)})
    with pytest.raises(Outage):
        poll_values(transport, 1)


def test_partitions_move_to_a_newcomer_and_back(connect, transport, topic):
    join_alone(transport, topic)
    other = connect()
    other.join([Claim(((topic, 0),), 1), Claim(((topic, 1),), 1)])
    kept, moved = assignments(transport, other)
    assert (len(kept.partitions), len(moved.partitions), moved.unbroken) == (1, 1, False)
    assert kept.partitions != moved.partitions
    other.close()
    assert assignments(transport) == [Assignment({(topic, 0), (topic, 1)}, unbroken=True, run_anywhere=set())]


def test_a_member_that_left_cannot_commit_over_its_successor(connect, transport, topic):
    join_alone(transport, topic)
    with transport.transaction({(topic, 0): 0}) as send:
        send([Message(topic, b"k", b"in time", 0)])
    other = connect()
    other.join([Claim(((topic, 0),), 1), Claim(((topic, 1),), 1)])
    if isinstance(transport, KafkaTransport):
        # Rejoin, so that the group moves on, while the writer still holds the identity it had before.
        stale = transport._member.identity
        assignments(transport, other)
        transport._member.identity = stale
    with pytest.raises(Fenced), transport.transaction({(topic, 0): 0}) as send:
        send([Message(topic, b"k", b"too late", 0)])
    with transport.transaction({}) as send:
        send([Message(topic, b"k", b"afterwards", 0)])
    assert values(other, (topic, 0)) == [b"in time", b"afterwards"]


def test_works_again_after_close(transport, topic):
    transport.close()
    transport.send([Message(topic, None, b"again", 0)])
    assert values(transport, (topic, 0)) == [b"again"]


def test_kafka_takes_a_large_record_if_it_compresses_and_refuses_it_otherwise(broker):
    topic, text = broker.new_topic(), b'"a-long-node-name",' * 200_000
    with closing(KafkaTransport(KafkaConfig(brokers=broker.address))) as transport:
        with pytest.raises(Refused, match=f"2,097,152 bytes .* max.message.bytes on {topic}"):
            transport.send([Message(topic, b"k", random.Random(0).randbytes(2 << 20))])
        transport.send([Message(topic, b"k", text)])
        assert values(transport, (topic, 0)) == [text]


def test_no_request_exceeds_the_configured_size(broker):
    topic, chunk = broker.new_topic(8), random.Random(0).randbytes(500_000)
    config = KafkaConfig(brokers=broker.proxied_address, request_timeout=30, max_request_bytes=1_000_000)
    with broker.proxy() as proxy, closing(KafkaTransport(config)) as transport:
        proxy.largest_request = 1_046_528
        transport.send([Message(topic, None, chunk, number) for number in range(8)])
        assert not proxy.refused
        with pytest.raises(Refused, match=r"raise kafka\.max_request_bytes"):
            transport.send([Message(topic, None, chunk * 3)])
