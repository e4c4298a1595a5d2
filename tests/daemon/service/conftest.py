import pytest

from support.broker import Broker
from support.daemons import read_all, running, write_config
from support.requires import require_kafka
from support.telemetry import Source
from topowatchd.config import load_config
from topowatchd.sources.kafka import MemoryBroker, MemoryTransport


class Site:
    """An in-memory broker, a config file and a state directory, on which services come and go."""

    def __init__(self, directory):
        self.directory = directory
        self.broker = MemoryBroker()
        self.client = MemoryTransport(self.broker)
        self.sources = []

    def source(self, name, topic=None, *, partitions=1, **settings):
        # The rate of a counter is not standard normal, so collectors' streams learn first.
        warm_up = {"baseline": "learned", "first": 720} if "format" in settings else {"baseline": "standard-normal"}
        settings = {**warm_up, "detectors": ["path"], "seed": len(self.sources), **settings}
        self.client.create(topic or name, partitions)
        self.sources.append(Source(name, topic or name, partitions=partitions, **settings))
        return self.sources[-1]

    def configure(self, kafka=(), **settings):
        kafka = {"group": "site", "alarm_topic": "alarms", **dict(kafka)}
        self.file = write_config(self.directory, self.sources, kafka=kafka, **{"listen": "127.0.0.1:0", **settings})
        self.config = load_config(self.file)
        return self.config

    def send(self, source, ticks):
        self.client.send(source.take(ticks))

    def run(self, transport=None, **options):
        return running(self.config, transport or MemoryTransport(self.broker), **options)

    def alarms(self):
        return [record.value for record in read_all(self.client, "alarms")]

    def undisturbed_alarms(self):
        alarms = [alarm for source in self.sources for alarm in source.undisturbed_alarms(self.config)]
        assert alarms, "the test would prove nothing"
        return alarms


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    """A broker that the test may stop."""
    require_kafka()
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker
