"""Batches that are damaged in a real broker's log, which serves them without looking."""

import struct
from contextlib import closing

import pytest
from kafka import KafkaProducer
from kafka.record.util import calc_crc32c

from support.daemons import read_all, running, write_config
from support.telemetry import Source
from topowatchd.config import load_config
from topowatchd.sources.kafka import KafkaTransport

BATCH = 5
LENGTH, CRC, SIGNED, LAST_OFFSET_DELTA, RECORDS = 8, 17, 21, 23, 61


def flip_a_bit(batch):
    batch[-10] ^= 1


def overstate_its_offsets(batch):
    batch[LAST_OFFSET_DELTA + 1] = 0x7F


def wipe(batch):
    batch[:] = bytes(len(batch))


def garble_under_a_good_checksum(batch):
    batch[RECORDS : RECORDS + 24] = b"\x7f" * 24
    struct.pack_into(">I", batch, CRC, calc_crc32c(bytes(batch[SIGNED:])))


def send_damaged(broker, source, damage, codec=None):
    """One batch, which is then changed on the broker's disk."""
    segment = broker.directory / "data" / f"{source.topic}-0" / f"{0:020}.log"
    start, messages = segment.stat().st_size, source.take(BATCH)
    del source.sent[-BATCH:]
    with closing(KafkaProducer(bootstrap_servers=broker.address, compression_type=codec, linger_ms=60_000)) as producer:
        for message in messages:
            producer.send(message.topic, message.value, message.key)
        producer.flush()
    with open(segment, "r+b") as log:
        log.seek(start)
        batch = bytearray(log.read())
        assert struct.unpack_from(">i", batch, LENGTH) == (len(batch) - 12,)
        damage(batch)
        log.seek(start)
        log.write(batch)


def test_damaged_batches_are_counted_and_skipped_and_hold_up_no_stream(broker, tmp_path, caplog):
    settings = {"baseline": "standard-normal", "detectors": ["path"]}
    shared = broker.new_topic()
    core, east, west = sources = [
        Source(name, topic, **settings) for name, topic in (("core", broker.new_topic()), ("e", shared), ("w", shared))
    ]
    config = load_config(write_config(tmp_path, sources, broker.address))
    with closing(KafkaTransport(config.kafka)) as producer:
        producer.send(core.take(20) + east.take(20))
        send_damaged(broker, core, flip_a_bit)
        for codec in (None, "gzip", "snappy", "lz4", "zstd"):
            send_damaged(broker, core, garble_under_a_good_checksum, codec)
        send_damaged(broker, east, flip_a_bit)
        producer.send(core.take(400) + east.take(400) + west.take(400))
        send_damaged(broker, core, flip_a_bit)
    with running(config, KafkaTransport(config.kafka)) as service:
        service.until_read(east)
        service.until_read(west)
        service.until(lambda view: view.streams["core"].stream.rejected["corrupt"] >= 7 * BATCH)
    view = service.view()
    assert (view.streams["core"].stream.rejected["corrupt"], view.rejected) == (7 * BATCH, {"corrupt": BATCH})
    assert "failed crc check" in caplog.text
    expected = {alarm for source in sources for alarm in source.undisturbed_alarms(config)}
    assert {record.value for record in broker.read(config.kafka.alarm_topic)} == expected != set()


@pytest.mark.parametrize("damage", [flip_a_bit, overstate_its_offsets])
def test_reading_outside_the_group_loses_only_the_damaged_batch(broker, tmp_path, damage):
    core = Source("core", broker.new_topic())
    with closing(KafkaTransport(load_config(write_config(tmp_path, [core], broker.address)).kafka)) as transport:
        transport.send(core.take(3))
        send_damaged(broker, core, damage)
        transport.send(core.take(3))
        assert [it.value for it in read_all(transport, core.topic) if it.value] == [it.value for it in core.sent]
        later = [it.value for batch in transport.read((core.topic, 0), 3 + BATCH, 6 + BATCH) for it in batch]
        assert later == [it.value for it in core.sent[3:]]


def test_it_reads_on_after_a_stretch_that_the_broker_itself_cannot_read(broker, tmp_path):
    core = Source("core", broker.new_topic(), baseline="standard-normal", detectors=["path"])
    config = load_config(write_config(tmp_path, [core], broker.address))
    with closing(KafkaTransport(config.kafka)) as producer:
        producer.send(core.take(20))
        send_damaged(broker, core, wipe)
        for _ in range(20):
            producer.send(core.take(10))
    with running(config, KafkaTransport(config.kafka)) as service:
        stream = service.until_read(core).stream
    assert stream.rejected["corrupt"] >= BATCH
    assert stream.rejected["corrupt"] + stream.snapshots == core.ticks
    assert stream.snapshots > core.ticks / 2
