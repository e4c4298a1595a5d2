"""The transport on Apache Kafka, through kafka-python."""

from topowatchd.transport.kafka.transport import KafkaTransport

__all__ = ["KafkaTransport"]
