"""The sources that a config calls for, and which of them each stream reads."""

from collections.abc import Callable, Mapping

from topowatchd.config import Config
from topowatchd.config.stream import StreamConfig
from topowatchd.errors import InputError
from topowatchd.service.link import Link
from topowatchd.service.plan import Blueprint
from topowatchd.sources.kafka import Transport
from topowatchd.sources.kafka.source import KafkaSource
from topowatchd.sources.source import Source

Offer = tuple[Source, Callable[[StreamConfig], bool]]
"""A source, and which streams it is for."""


class Sources:
    """A stream reads the first of `others` that is for it, or else Kafka."""

    def __init__(self, transport: Transport | None, *others: Offer) -> None:
        self.kafka = None if transport is None else KafkaSource(transport)
        offers = [*others, (self.kafka, lambda stream: bool(stream.topics))] if self.kafka else others
        self._suits = {Link(source): suits for source, suits in offers}
        self.links = list(self._suits)
        self.kafka_link = self.links[-1] if self.kafka else None

    def link_of(self, blueprint: Blueprint) -> Link:
        for link, suits in self._suits.items():
            if suits(blueprint.config):
                return link
        raise InputError(f"streams.{blueprint.name}: the daemon was started without a source for it")

    def configure(self, config: Config, blueprints: Mapping[str, Blueprint]) -> None:
        links = {name: self.link_of(blueprint) for name, blueprint in blueprints.items()}
        for link in self.links:
            link.source.configure(config, {name: blueprints[name].topology for name in links if links[name] is link})
