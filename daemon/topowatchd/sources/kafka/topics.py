"""Whether topics can be used, and if not, what to do about it. They are created only if the config allows it."""

import logging
from collections.abc import Collection, Mapping

from topowatchd.config import Config
from topowatchd.sources.kafka.protocol import Topic, Topics
from topowatchd.sources.source import Refused

log = logging.getLogger(__name__)

# One for the index of checkpoints and the rest for their contents.
STATE_PARTITIONS = 4


def find_topics(transport: Topics, config: Config, names: Collection[str]) -> dict[str, Topic]:
    """Those of the topics that exist or could be created."""
    found = transport.describe(names)
    if not config.require_kafka().create_topics or found.keys() == set(names):
        return found
    for name in set(names) - found.keys():
        holds_state = name == config.state.topic
        try:
            transport.create(name, STATE_PARTITIONS if holds_state else None, compacted=holds_state)
        except Refused as error:
            log.error("cannot create topic %s: %s", name, error)
    return transport.describe(names)


def obstacle(config: Config, found: Mapping[str, Topic], read: Collection[str], written: Collection[str]) -> str:
    """What somebody has to put right before these topics can be used; empty if nothing."""
    if missing := sorted({*read, *written} - found.keys()):
        state_settings = f" ({STATE_PARTITIONS} partitions, cleanup.policy=compact, segment.ms=600000)"
        topics = ", ".join(name + (state_settings if name == config.state.topic else "") for name in missing)
        return f"create the Kafka topic{'s' * (len(missing) > 1)} {topics}" + (
            "" if config.require_kafka().create_topics else ", or set kafka.create_topics: true"
        )
    needs = {"READ": read, "WRITE": written}
    denied = [
        f"{need} on topic {name}" for need, names in needs.items() for name in names if need in found[name].denied
    ]
    return f"Kafka's ACLs must allow {' and '.join(denied)}" if denied else ""


def require_writable(transport: Topics, config: Config, names: Collection[str]) -> None:
    state = [name for name in names if name == config.state.topic]
    if why := obstacle(config, find_topics(transport, config, names), state, names):
        raise Refused(why)
    if state and not transport.is_compacted(state[0]):
        raise Refused(f"the state topic {state[0]} needs cleanup.policy=compact, or Kafka would delete checkpoints")
