"""A broker that falls silent at the worst moment. What one outage left behind, many would pile up."""

import gc
import logging
import signal
import threading
from contextlib import ExitStack, closing, contextmanager

import pytest
from kafka import KafkaConsumer, KafkaProducer

from support.broker import Broker
from support.waiting import wait_for
from topowatchd.config.kafka import KafkaConfig
from topowatchd.sources.kafka import KafkaTransport, Message, Outage
from topowatchd.sources.kafka.client import clients, failures
from topowatchd.sources.kafka.protocol import Assignment, Claim


def clients_alive():
    gc.collect()
    return sum(type(it) in (KafkaProducer, KafkaConsumer) for it in gc.get_objects())


@contextmanager
def killed(broker):
    broker.stop(signal.SIGKILL)
    try:
        yield
    finally:
        broker.start()


@pytest.mark.parametrize(
    ("moment", "fault"),
    [*((moment, Broker.frozen) for moment in ("offsets", "commit", "join", "describe")), ("commit", killed)],
)
def test_an_outage_leaves_no_thread_or_client_behind(own_broker, monkeypatch, moment, fault):
    topic = own_broker.new_topic()
    transport = KafkaTransport(KafkaConfig(brokers=own_broker.address, group=topic))
    # Captured log records would hold on to the clients.
    monkeypatch.setattr(logging.getLogger("kafka"), "handlers", [failures.connection_faults])
    threads, alive = set(threading.enumerate()), clients_alive()

    with ExitStack() as outage, closing(transport):

        def fall_silent():
            outage.enter_context(fault(own_broker))
            transport._timeout = 0.3
            monkeypatch.setattr(clients, "_CLOSE_SECONDS", 0.3)

        transport.describe([topic])
        transport.join([Claim(((topic, 0),), 1)])
        if moment == "join":
            fall_silent()
            assert not transport.poll(0.3)
        elif moment == "describe":
            fall_silent()
            with pytest.raises(Outage):
                transport.describe([topic])
        else:
            wait_for(lambda: isinstance(transport.poll(0.05), Assignment))
            with pytest.raises(Outage), transport.transaction({(topic, 0): 0} if moment == "offsets" else {}) as send:
                send([Message(topic, b"key", b"value")])
                fall_silent()
            del send

    wait_for(lambda: set(threading.enumerate()) <= threads, "the threads to end", 20)
    wait_for(lambda: clients_alive() <= alive, "the clients to be freed", 20)
