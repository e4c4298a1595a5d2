"""How records reach the daemon and alarms leave it: Kafka, or a stand-in in memory."""

from topowatchd.formats.records import Partition, Record
from topowatchd.transport.kafka import KafkaTransport
from topowatchd.transport.memory import MemoryBroker, MemoryTransport
from topowatchd.transport.protocol import Fenced, Message, Outage, Refused, Transport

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
