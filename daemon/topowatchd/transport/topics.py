"""Topics are created only if the config allows it."""

from collections.abc import Collection

from topowatchd.config import Config
from topowatchd.transport.protocol import Refused, Topic, Transport

# One for the index of checkpoints and the rest for their contents.
STATE_PARTITIONS = 4


def find_topics(transport: Transport, config: Config, names: Collection[str]) -> dict[str, Topic]:
    """Those of the topics that exist or could be created."""
    found = transport.describe(names)
    if not config.kafka.create_topics or found.keys() == set(names):
        return found
    for name in set(names) - found.keys():
        holds_state = name == config.state.topic
        transport.create(name, STATE_PARTITIONS if holds_state else None, compacted=holds_state)
    return transport.describe(names)


def require_topics(transport: Transport, config: Config, names: Collection[str]) -> None:
    found = find_topics(transport, config, names)
    if missing := [name for name in names if name not in found]:
        raise Refused(what_to_create(config, missing))
    state = config.state.topic
    if state is not None and state in names and not transport.is_compacted(state):
        raise Refused(f"the state topic {state} needs cleanup.policy=compact, or Kafka would delete checkpoints")


def what_to_create(config: Config, missing: Collection[str]) -> str:
    state_settings = f" ({STATE_PARTITIONS} partitions, cleanup.policy=compact, segment.ms=600000)"
    topics = ", ".join(name + (state_settings if name == config.state.topic else "") for name in sorted(missing))
    return f"missing in Kafka: topic {topics}. Create what is missing, or set kafka.create_topics: true"
