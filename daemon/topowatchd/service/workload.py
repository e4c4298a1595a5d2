"""What outlives a connection: the config, the streams in memory and their checkpoints."""

import logging
from collections.abc import Callable, Collection

from msgspec.structs import replace

from topowatchd.config import Config
from topowatchd.errors import InputError
from topowatchd.service.keeper import Keeper
from topowatchd.service.plan import load_blueprints
from topowatchd.service.rejects import Rejects
from topowatchd.service.runner import Runner
from topowatchd.sources.kafka import Refused, Transport
from topowatchd.stream import AlarmRecord, Stream

log = logging.getLogger(__name__)


class Workload:
    def __init__(self, config: Config, keeper: Keeper, on_alarm: Callable[[AlarmRecord], None]) -> None:
        self.config = config
        self.blueprints = load_blueprints(config)
        self.keeper = keeper
        self.rejects = Rejects(config.kafka.rejected_topic)
        self.runners: dict[str, Runner] = {}
        self.has_run = False
        self._on_alarm = on_alarm
        self._retired: list[Runner] = []

    def own(self, names: Collection[str], *, unbroken: bool) -> list[Runner]:
        """Keep just these streams. Returns those that were not here throughout."""
        if gone := self.runners.keys() - set(names):
            log.info("no longer running %s", ", ".join(map(repr, sorted(gone))))
        before, alarm_topic = self.runners, self.config.kafka.alarm_topic
        self.runners = {
            name: before.get(name) or Runner(self.blueprints[name], alarm_topic, self._on_alarm) for name in names
        }
        taken = [runner for name, runner in self.runners.items() if not (unbroken and name in before)]
        self.keeper.load(taken)
        return taken

    def deliver(self, transport: Transport) -> None:
        """An `Outage` leaves the outboxes as they are, to be sent again."""
        if senders := [runner for runner in (*self._retired, *self.runners.values()) if runner.outbox]:
            try:
                transport.send([message for runner in senders for message in runner.outbox])
            except Refused:
                for runner in senders:
                    try:
                        transport.send(runner.outbox)
                    except Refused as error:
                        runner.fail(error)
            for runner in senders:
                runner.outbox = []
        self._retired = []
        self.rejects.deliver(transport)

    def reconfigure(self, config: Config) -> None:
        """Changes everything or, raising `InputError`, nothing."""
        fixed = {
            "kafka": config.kafka == self.config.kafka,
            "listen": config.listen == self.config.listen,
            "state": replace(config.state, checkpoint_every=self.config.state.checkpoint_every) == self.config.state,
        }
        if changed := [key for key, same in fixed.items() if not same]:
            raise InputError(f"a change to `{changed[0]}` needs a restart")
        blueprints = load_blueprints(config)
        kept = {name: runner for name, runner in self.runners.items() if name in blueprints}
        streams: dict[str, Stream | None] = {}
        for name, runner in kept.items():
            if runner.stream is None:
                streams[name] = None
            elif not blueprints[name].is_like(runner.blueprint):
                streams[name] = stream = blueprints[name].new_stream()
                try:
                    stream.restore_state(runner.stream.export_state())
                except ValueError as error:
                    raise InputError(f"streams.{name}: {error}; restart with --reset-state {name}") from error
        for name, successor in streams.items():
            kept[name].reconfigure(blueprints[name], successor)
        for name in sorted(self.runners.keys() - kept.keys()):
            self.runners[name].retire()
            self._retired.append(self.runners[name])
        self.config, self.blueprints, self.runners = config, blueprints, kept
        self.keeper.every = config.state.checkpoint_every
