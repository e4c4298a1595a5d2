"""The transport on Apache Kafka, through kafka-python."""

from topowatchd.sources.kafka.client.transport import KafkaTransport

__all__ = ["KafkaTransport"]
