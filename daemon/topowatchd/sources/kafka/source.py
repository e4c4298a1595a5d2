"""Kafka as a source. Its group shares the streams out among replicas, and fences their checkpoints."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from topowatchd.config import Config
from topowatchd.formats.records import Partition
from topowatchd.sources.background import in_background
from topowatchd.sources.kafka.cursor import Cursor
from topowatchd.sources.kafka.protocol import Fenced, Transport
from topowatchd.sources.kafka.session import Session
from topowatchd.sources.source import Event, Outage, Position, Progress, Refused
from topowatchd.stream import Stream
from topowatchd.topology import Topology


class KafkaSource:
    """The `Source` protocol documents the methods. With no streams of its own it still watches the connection."""

    name = "Kafka"

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._cursors: dict[str, Cursor] = {}
        self._opening: Future[Session] | None = None
        self._session: Session | None = None
        self._has_connected = False

    def configure(self, config: Config, topologies: Mapping[str, Topology]) -> None:
        self._config, self._sizes = config, {name: len(topology.nodes) for name, topology in topologies.items()}
        self._cursors = {name: cursor for name, cursor in self._cursors.items() if name in topologies}
        if self._session is not None:
            self._session.reconfigure(config, self._sizes)

    def seek(self, stream: str, position: Position) -> None:
        self._cursors[stream] = Cursor(stream, position)
        if self._session is not None:
            self._session.rewind()

    def poll(self, running: Mapping[str, Stream], timeout: float) -> Sequence[Event]:
        if self._session is not None and not self._session.outdated:
            return self._session.poll(self._cursors, running, timeout)
        if self._session is not None:
            self.close()
        if self._opening is None:
            opener = partial(Session, self.transport, self._config, self._sizes, first=not self._has_connected)
            self._opening = in_background(opener)
        if wait([self._opening], timeout).done:
            opened, self._opening = self._opening, None
            self._session, self._has_connected = opened.result(), True
            # There may have been a reload meanwhile.
            self._session.reconfigure(self._config, self._sizes)
        return []

    def progress(self, stream: str) -> Progress:
        return self._cursors[stream].progress() if stream in self._cursors else Progress()

    def close(self) -> None:
        if self._opening is not None:
            wait([self._opening])
        if self._session is not None:
            with suppress(Outage, Refused):
                self._session.commit()
        self._opening = self._session = None
        self.transport.close()

    @property
    def usable(self) -> bool:
        """Whether others may write and read through the transport now."""
        return self._session is not None and self._session.assigned is not None

    def has_topic(self, topic: str) -> bool:
        return self._session is not None and topic in self._session.layout.topics

    def fence(self) -> Mapping[Partition, int]:
        """The offsets that a transaction commits, so that it fails if the group has moved on."""
        session = self._session
        if session is None or session.assigned is None or (session.assigned and not session.positions):
            raise Fenced("this replica's share is being settled")
        return session.positions
