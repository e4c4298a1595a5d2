"""Between a `Stream` and the store that the config names."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext

from topowatchd.checkpoint.directory import DirectoryStore
from topowatchd.checkpoint.format import Checkpoint, Header, Unusable
from topowatchd.checkpoint.store import SLOTS, Entry, Store, to_entry
from topowatchd.checkpoint.topic import Fence, TopicStore
from topowatchd.config import Config
from topowatchd.errors import InputError
from topowatchd.sources.kafka import KafkaTransport, Outage, Transport
from topowatchd.sources.kafka.topics import require_writable
from topowatchd.sources.source import Position
from topowatchd.stream import Stream


def connect(config: Config) -> AbstractContextManager[Transport | None]:
    return nullcontext() if config.kafka is None else closing(KafkaTransport(config.kafka))


def choose_store(
    config: Config, transport: Transport | None, on_progress: Callable[[], None] = lambda: None, fence: Fence = dict
) -> Store:
    if config.state.topic is not None and transport is not None:
        return TopicStore(transport, config.state.topic, config.require_kafka().group, on_progress, fence)
    assert config.state.directory is not None, "loading a config fills in the default"
    return DirectoryStore(config.state.directory)


def capture(stream: Stream, sequence: int, position: Position = ()) -> Checkpoint:
    header = Header(
        stream=stream.name,
        sequence=sequence,
        written=time.time(),
        order=stream.topology.order,
        position=position,
        announced=() if position == () else stream.open_alarms,
    )
    return Checkpoint(header, stream.export_state())


def to_every_slot(checkpoint: Checkpoint) -> list[Entry]:
    """Leaves nothing older to fall back on."""
    entry = to_entry(checkpoint)
    return [entry._replace(slot=slot) for slot in range(SLOTS)]


@contextmanager
def refusing_misfits(name: str) -> Iterator[None]:
    """Around the loading of a stream's state: says how to get past state that cannot be used."""
    try:
        yield
    except (Unusable, ValueError) as error:
        raise Unusable(
            f"its stored state cannot be used: {error}. The state is untouched; to learn afresh, "
            f"start once with `topowatch run --reset-state {name}`"
        ) from error


def save_warm_start(config: Config, name: str, stream: Stream, replace: bool = False) -> None:
    """Store what a replay has learned, for a daemon to start from. Refuses while a daemon could overwrite it."""
    with connect(config) as transport:
        store = choose_store(config, transport)
        try:
            with store.locked():
                if config.state.topic is not None and transport is not None:
                    require_writable(transport, config, [config.state.topic])
                    if transport.group_is_active():
                        group = config.require_kafka().group
                        raise InputError(f"stop the daemons of group {group} before storing a checkpoint")
                store.refresh()
                if not replace and any(store.read(name, slot) is not None for slot in range(SLOTS)):
                    raise InputError(f"stream {name!r} already has a checkpoint, which was left as it is")
                store.write(to_every_slot(capture(stream, 0)))
        except (Outage, OSError) as error:
            raise InputError(f"cannot store the checkpoint: {error}") from error
