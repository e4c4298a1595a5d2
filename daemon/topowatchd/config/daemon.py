"""The config file as a whole."""

from pathlib import Path

from msgspec import Struct

from topowatchd.config.kafka import KafkaConfig, check_topic_name, is_address
from topowatchd.config.prometheus import PrometheusConfig
from topowatchd.config.silences import SilencesConfig
from topowatchd.config.stream import Duration, StreamConfig
from topowatchd.errors import InputError

MAX_STREAMS = 10_000


class StateConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    directory: Path | None = None
    topic: str | None = None
    checkpoint_every: Duration = Duration(60)

    def __post_init__(self) -> None:
        if self.directory is not None and self.topic is not None:
            raise ValueError("give `directory` or `topic`, not both")
        check_topic_name("topic", self.topic)
        if not 0 < self.checkpoint_every <= 86_400:
            raise ValueError("`checkpoint_every` must be more than zero and at most 1d")


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/reference/configuration.md describes each key."""

    streams: dict[str, StreamConfig]
    kafka: KafkaConfig | None = None
    prometheus: PrometheusConfig | None = None
    listen: str = "127.0.0.1:9477"
    state: StateConfig = StateConfig()
    backfill: Duration = Duration(14 * 86_400)
    silences: SilencesConfig = SilencesConfig()

    def __post_init__(self) -> None:
        if not 1 <= len(self.streams) <= MAX_STREAMS:
            raise ValueError(f"`streams` must hold between 1 and {MAX_STREAMS:,} streams")
        if not is_address(self.listen, needs_port=True):
            raise ValueError("`listen` must be written host:port, such as 127.0.0.1:9477 or 0.0.0.0:9477")
        if not self.backfill >= 0:
            raise ValueError("`backfill` must not be negative")
        if self.kafka is None and (self.state.topic or any(map(stream_topics, self.streams.values()))):
            raise ValueError("the key 'kafka' is required, since the config names a topic")
        own = self.own_topics
        if len(set(own)) < len(own):
            raise ValueError("the alarm, rejected and state topics must differ")
        for name, stream in self.streams.items():
            if not name.strip() or not name.isprintable() or len(name) > 200:
                raise ValueError(f"a stream's name must be 1 to 200 printable characters, unlike {name[:200]!r}")
            if not stream.topics and self.prometheus is None:
                raise ValueError(f"`streams.{name}` needs a `topic`, or the config a `prometheus` section")
            if not stream.topics and self.state.topic:
                raise ValueError(
                    f"`streams.{name}` reads Prometheus, which replicas cannot share; use `state.directory`"
                )
            for topic in stream_topics(stream):
                check_topic_name(f"streams.{name}", topic)
                if topic in own:
                    raise ValueError(f"`streams.{name}` must not use {topic}, the alarm, rejected or state topic")

    @property
    def own_topics(self) -> list[str]:
        """Those that only topowatch writes to."""
        topics = (self.kafka.alarm_topic, self.kafka.rejected_topic, self.state.topic) if self.kafka else ()
        return [topic for topic in topics if topic]

    def require_kafka(self) -> KafkaConfig:
        if self.kafka is None:
            raise InputError("this needs a `kafka` section in the config")
        return self.kafka

    def require_prometheus(self) -> PrometheusConfig:
        if self.prometheus is None:
            raise InputError("this needs a `prometheus` section in the config")
        return self.prometheus


def stream_topics(stream: StreamConfig) -> tuple[str, ...]:
    """Every topic that has to exist for the stream to run."""
    return stream.topics if stream.forward_to is None else (*stream.topics, stream.forward_to)
