"""Which partitions each stream reads, and which of them have to go to one replica."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from topowatchd.config import Config
from topowatchd.config.daemon import stream_topics
from topowatchd.formats.records import Partition
from topowatchd.sources.kafka.placement import home_partition
from topowatchd.sources.kafka.protocol import Claim, Topic
from topowatchd.sources.kafka.topics import obstacle

_LEADERLESS = "one of its partitions has no leader"


class Layout:
    """Of the streams that `sizes` gives a number of nodes for, on the topics that were found."""

    def __init__(self, config: Config, sizes: Mapping[str, int], topics: Mapping[str, Topic]) -> None:
        self.config, self.topics, self._sizes = config, topics, sizes
        self.streams = {name: config.streams[name] for name in sizes}
        self.placed: dict[str, tuple[Partition, ...]] = {}
        self.blocked: dict[str, str] = {}
        self.waiting: dict[str, str] = {}
        keyed = self._keyed_topics()
        for name, stream in self.streams.items():
            if why := obstacle(config, topics, stream.topics, [stream.forward_to] if stream.forward_to else []):
                self.blocked[name] = why
            elif not all(topics[topic].led for topic in stream_topics(stream)):
                self.waiting[name] = _LEADERLESS
            else:
                self.placed[name] = tuple(
                    (topic, number)
                    for topic in stream.topics
                    for count in [topics[topic].partitions]
                    for number in ([home_partition(name.encode(), count)] if topic in keyed else range(count))
                )

    def _keyed_topics(self) -> set[str]:
        """Topics that replicas divide by partition: those that only snapshot streams read, and more than one."""
        if self.config.state.topic is None:
            return set()
        streams = self.streams.values()
        readers = Counter(topic for stream in streams for topic in stream.topics)
        unkeyed = {topic for stream in streams if stream.format != "snapshot" for topic in stream.topics}
        return {topic for topic, count in readers.items() if count > 1} - unkeyed

    def is_like(self, other: "Layout") -> bool:
        return (self.placed, self.blocked, self.waiting) == (other.placed, other.blocked, other.waiting)

    def claims(self) -> list[Claim]:
        read = sorted({topic for partitions in self.placed.values() for topic, _ in partitions})
        everything = tuple((topic, number) for topic in read for number in range(self.topics[topic].partitions))
        if self.config.state.topic is None:
            return [Claim(everything, 1)]
        readers = defaultdict(list)
        for name, partitions in self.placed.items():
            readers[partitions].append(name)
        claims = [
            Claim(partitions, sum(self._sizes[name] for name in names), tuple(names))
            for partitions, names in readers.items()
        ]
        # Partitions that are no stream's home are read too, to report the records that stray there.
        return claims + [Claim((partition,), 0) for partition in everything]
