"""Where Kafka's default partitioner puts a key."""

from kafka.partitioner.default import murmur2


def home_partition(key: bytes, partitions: int) -> int:
    return int(murmur2(key) & 0x7FFFFFFF) % partitions
