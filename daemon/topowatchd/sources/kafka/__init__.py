"""Kafka, or a stand-in in memory. `source` reads it for the daemon; a `Transport` is a client for anybody."""

from topowatchd.formats.records import Partition, Record
from topowatchd.sources.kafka.client import KafkaTransport
from topowatchd.sources.kafka.memory import MemoryBroker, MemoryTransport
from topowatchd.sources.kafka.protocol import Expired, Fenced, Message, Transport
from topowatchd.sources.source import Outage, Refused

__all__ = [
    "Expired",
    "Fenced",
    "KafkaTransport",
    "MemoryBroker",
    "MemoryTransport",
    "Message",
    "Outage",
    "Partition",
    "Record",
    "Refused",
    "Transport",
]
