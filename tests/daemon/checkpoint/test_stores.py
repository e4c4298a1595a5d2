import random
import uuid
from contextlib import closing

import pytest

from support.waiting import wait_for
from topowatchd.checkpoint.directory import DirectoryStore
from topowatchd.checkpoint.store import Entry
from topowatchd.checkpoint.topic import TopicStore
from topowatchd.config.kafka import KafkaConfig
from topowatchd.sources.kafka import KafkaTransport, Message, Outage

LARGE = random.Random(0).randbytes(5 << 20)
COMPACTED_AT_ONCE = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0.01"}


@pytest.fixture
def transport(broker):
    with closing(KafkaTransport(KafkaConfig(brokers=broker.address, group=uuid.uuid4().hex))) as transport:
        yield transport


def topic_store(transport, topic, group="group"):
    store = TopicStore(transport, topic, group, lambda: None)
    store.refresh()
    return store


@pytest.fixture(params=["directory", "topic", "topic of one partition"])
def reopen(request, tmp_path):
    if request.param == "directory":
        return lambda: DirectoryStore(tmp_path)
    topic = request.getfixturevalue("broker").new_topic(4 if request.param == "topic" else 1, **COMPACTED_AT_ONCE)
    return lambda: topic_store(request.getfixturevalue("transport"), topic)


def test_each_slot_holds_what_was_last_written_whatever_its_size_or_name(reopen):
    names = ["core", "Core", "../../etc/passwd", "a/b", "a_b", 'x","index"]']
    store = reopen()
    store.write([Entry(name, 0, name.encode()) for name in names])
    store.write([Entry("core", 1, LARGE), Entry("a/b", 1, LARGE[::-1])])
    store.write([Entry("a/b", 1, b"small again")])
    store = reopen()
    assert [store.read(name, 0) for name in names] == [name.encode() for name in names]
    assert [store.read(name, 1) for name in ("core", "a/b", "Core")] == [LARGE, b"small again", None]


def test_groups_that_share_a_topic_do_not_share_state(broker, transport):
    topic = broker.new_topic(2, **COMPACTED_AT_ONCE)
    topic_store(transport, topic, "one").write([Entry("core", 0, b"one's")])
    assert topic_store(transport, topic, "two").read("core", 0) is None


def test_both_slots_outlast_compaction_and_an_aborted_write(broker, transport):
    topic = broker.new_topic(2, **COMPACTED_AT_ONCE)
    store = topic_store(transport, topic)
    for number in range(4):
        store.write([Entry("core", number % 2, LARGE[number : 1 << 20])])
    with pytest.raises(Outage), transport.transaction({}) as send:
        send([Message(topic, store._key("core", 1, 0), b"never committed", 1)])
        raise Outage("in mid-write")

    def compacted():
        store.write([Entry("other", 0, b"rolls the segment")])
        return sum(len(record.value) for record in broker.read(topic)) < 3 << 20

    wait_for(compacted, "Kafka to compact the topic")
    store = topic_store(transport, topic)
    assert [store.read("core", slot) for slot in (0, 1)] == [LARGE[2 : 1 << 20], LARGE[3 : 1 << 20]]
