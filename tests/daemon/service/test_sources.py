"""A second source beside Kafka, or in its place."""

import time

import pytest
from msgspec.structs import force_setattr

from support.daemons import running
from support.telemetry import PERIOD, START
from topowatchd.sources.kafka import MemoryTransport, Outage, Record
from topowatchd.sources.source import Delivery, Progress, Share
from topowatchd.stream import Batch
from topowatchd.web.condition import live_condition, why_unready


class Archive:
    """Serves one stream's snapshots by their time."""

    name = "the archive"

    def __init__(self, telemetry):
        self.telemetry, self.away = telemetry, False
        self.offer = self, lambda stream: stream.topics == (telemetry.topic,)
        self._next, self._shared = 0, False

    def configure(self, config, topologies):
        assert list(topologies) == [self.telemetry.name]

    def seek(self, stream, position):
        self._next = 0 if position == () else round((position - START) / PERIOD)

    def poll(self, running, timeout):
        name, sent = self.telemetry.name, self.telemetry.sent
        if self.away:
            raise Outage("no answer")
        if not self._shared:
            self._shared = True
            return [Share([name])]
        if name not in running or not (new := sent[self._next :]):
            time.sleep(timeout)
            return []
        self._next += len(new)
        return [Delivery(name, Batch((name, 0), [Record(name, 0, 0, None, it.value, 0) for it in new]))]

    def progress(self, stream):
        return Progress(float(START + self._next * PERIOD))

    def close(self):
        self._shared = False


class Unreliable(MemoryTransport):
    away = False

    def describe(self, topics):
        if self.away:
            raise Outage("no broker")
        return super().describe(topics)


def test_without_kafka_a_stream_pages_and_resumes_from_an_event_time(site):
    polled = site.source("polled")
    config = site.configure()
    force_setattr(config, "kafka", None)
    for ticks in (270, 200):
        polled.take(ticks)
        with running(config, None, other_sources=[Archive(polled).offer]) as service:
            owned = service.until_read(polled)
            assert (owned.stream.snapshots, why_unready(service.view(), time.time())) == (ticks, "")
    assert owned.paging and all(page.ended for page in owned.paging)


@pytest.mark.parametrize("lost", ["Kafka", "the archive"])
def test_an_outage_of_one_source_stops_no_stream_of_the_other_and_all_alarms_reach_the_topic(site, lost):
    core, polled = site.source("core"), site.source("polled")
    site.configure()
    transport, archive = Unreliable(site.broker), Archive(polled)
    away, stopped, going = (transport, core, polled) if lost == "Kafka" else (archive, polled, core)
    away.away = True
    site.send(core, 290)
    polled.take(290)
    with site.run(transport, other_sources=[archive.offer]) as service:
        owned = service.until_read(going)
        view = service.until(lambda view: view.sources[lost].error)
        assert owned.paging and live_condition(owned, view, time.time()).state != "no broker"
        assert why_unready(view, time.time()).startswith(f"{lost} cannot be used")
        away.away = False
        service.until_read(stopped)
    assert sorted(site.alarms()) == sorted(site.undisturbed_alarms())
