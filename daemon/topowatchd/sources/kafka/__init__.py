"""How records reach the daemon and alarms leave it: Kafka, or a stand-in in memory."""

from topowatchd.formats.records import Partition, Record
from topowatchd.sources.kafka.client import KafkaTransport
from topowatchd.sources.kafka.memory import MemoryBroker, MemoryTransport
from topowatchd.sources.kafka.protocol import Fenced, Message, Outage, Refused, Transport

__all__ = [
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
