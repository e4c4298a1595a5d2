"""What outlives a connection: the config, and the streams that this replica has in memory."""

import logging
import time
from collections.abc import Callable, Sequence
from operator import methodcaller

from msgspec.structs import replace

from topowatchd.config import Config
from topowatchd.errors import InputError
from topowatchd.service.journal import Journal
from topowatchd.service.keeper import Keeper
from topowatchd.service.link import Link
from topowatchd.service.plan import Blueprint, load_blueprints
from topowatchd.service.rejects import Rejects
from topowatchd.service.runner import Runner
from topowatchd.service.sources import Sources
from topowatchd.service.view import FAULTS, OwnedStream
from topowatchd.sources.source import CannotRun, Delivery, Event, Fault, Idle, Share, Strays
from topowatchd.stream import AlarmRecord, Stream

log = logging.getLogger(__name__)


class Workload:
    def __init__(
        self, config: Config, sources: Sources, keeper: Keeper, on_alarm: Callable[[AlarmRecord], None]
    ) -> None:
        self._sources, self._keeper, self._on_alarm = sources, keeper, on_alarm
        self.rejects = Rejects(config.kafka.rejected_topic if config.kafka else None)
        self.runners: dict[str, Runner] = {}
        self.retired: list[Journal] = []
        """Of streams that no config has any more, for as long as they have something to send or to show."""
        self.shares: dict[Link, Share] = {}
        self._removed: list[Journal] = []
        self._sweep_due = True
        self._began = time.time()
        self._adopt(config, load_blueprints(config))

    def _adopt(self, config: Config, blueprints: dict[str, Blueprint]) -> None:
        self.config, self.blueprints = config, blueprints
        self._keeper.every = config.state.checkpoint_every
        self._sources.configure(config, blueprints)
        for name, blueprint in blueprints.items():
            for note in blueprint.notes:
                log.warning("stream %r: %s", name, note)

    @property
    def journals(self) -> list[Journal]:
        return [*self.retired, *(runner.journal for runner in self.runners.values() if runner.loaded)]

    def running(self, link: Link) -> dict[str, Stream]:
        return {name: it.stream for name, it in self.runners.items() if it.link is link and it.running and it.stream}

    def take(self, link: Link, events: Sequence[Event], on_progress: Callable[[], None]) -> None:
        for event in events:
            on_progress()
            match event:
                case Share():
                    self._own(link, event)
                case Delivery(name, batch):
                    self.rejects.report(name, self.runners[name].step(methodcaller("feed", batch)))
                case Idle(name, partitions):
                    self.rejects.report(name, self.runners[name].step(methodcaller("mark_idle", partitions)))
                case Fault(name, kind):
                    self.runners[name].faults[kind] += 1
                case Strays(rejections):
                    self.rejects.report(None, rejections)
        for name in {event.stream for event in events if isinstance(event, Delivery | Idle)}:
            self.runners[name].review()

    def review(self) -> None:
        for runner in self.runners.values():
            runner.review()

    def _run_anywhere(self) -> frozenset[str] | None:
        """None unless it falls to this daemon to end the alarms of streams that no replica runs."""
        if self.config.state.topic is None:
            return frozenset()
        return next((it.run_anywhere for it in self.shares.values() if it.run_anywhere is not None), None)

    def _own(self, link: Link, share: Share) -> None:
        self.shares[link], self._sweep_due = share, True
        # A stream that cannot run has no owner in the group, yet somebody has to show and end its alarms.
        anywhere, stalled = self._run_anywhere(), {**share.blocked, **share.waiting}
        kept = [*share.streams, *(name for name in stalled if anywhere is not None and name not in anywhere)]
        if gone := {name for name, runner in self.runners.items() if runner.link is link}.difference(kept):
            log.info("no longer running %s", ", ".join(map(repr, sorted(gone))))
            self.runners = {name: runner for name, runner in self.runners.items() if name not in gone}
        for name in kept:
            if name not in self.runners:
                self.runners[name] = Runner(self.blueprints[name], link, self._on_alarm)
            runner, why = self.runners[name], stalled.get(name, "")
            runner.loaded &= share.unbroken and why == runner.stalled
            runner.stalled = why
        if self.config.state.topic is not None:
            self.retired = []

    def load(self) -> None:
        """Start the streams that are new here or due for another try, and wind up those that are gone."""
        now = time.monotonic()
        failed = {it for it in self.runners.values() if it.stream is None and not it.stalled and now >= it.retry_at}
        self._keeper.load([runner for runner in self.runners.values() if not runner.loaded or runner in failed])
        if self._sweep_due:
            self._sweep()
        self.retired = [journal for journal in self.retired if journal.changed or journal.unsent or journal.pages()]

    def _sweep(self) -> None:
        if (anywhere := self._run_anywhere()) is not None:
            self.retired = self._keeper.leftovers(anywhere | self.blueprints.keys(), self.retired + self._removed)
            for journal in self.retired:
                for alarm in journal.open:
                    self._on_alarm(journal.end(alarm, "reconfigured"))
        self._removed, self._sweep_due = [], False

    def check_start(self) -> None:
        """Raise if no stream can run until somebody steps in, or if a reset cannot be done here."""
        causes = {name: why for share in self.shares.values() for name, why in share.blocked.items()}
        causes |= {name: str(it.failure) for name, it in self.runners.items() if isinstance(it.failure, InputError)}
        if len(causes) == len(self.blueprints):
            raise CannotRun("\n".join(f"stream {name!r}: {why}" for name, why in causes.items()))
        for name in sorted((self._keeper.reset & self.blueprints.keys()) - self.runners.keys()):
            share = self.shares.get(self._sources.link_of(self.blueprints[name]))
            if share is not None and name not in share.blocked and name not in share.waiting:
                raise CannotRun(f"cannot reset {name!r}, which another replica runs; stop the others first")

    def reconfigure(self, config: Config) -> None:
        """Changes everything or, raising `InputError`, nothing."""
        fixed = {key: getattr(config, key) == getattr(self.config, key) for key in ("kafka", "prometheus", "listen")}
        fixed["state"] = replace(config.state, checkpoint_every=self.config.state.checkpoint_every) == self.config.state
        if changed := [key for key, same in fixed.items() if not same]:
            raise InputError(f"a change to `{changed[0]}` needs a restart")
        blueprints = load_blueprints(config)
        kept = {name: runner for name, runner in self.runners.items() if name in blueprints}
        successors = {name: _successor(runner, blueprints[name]) for name, runner in kept.items()}
        if moved := [name for name, it in kept.items() if self._sources.link_of(blueprints[name]) is not it.link]:
            raise InputError(f"streams.{moved[0]}: a change of source needs a restart")
        for name, runner in kept.items():
            runner.reconfigure(blueprints[name], successors[name])
            if successors[name] is not None:
                self._keeper.hurry(runner)
        self._removed += [it.journal for name, it in self.runners.items() if name not in kept and it.loaded]
        # Replicas wait for the group's word on whether another of them still has the stream.
        self._sweep_due |= self.config.state.topic is None
        self.runners = kept
        self._adopt(config, blueprints)

    def views(self) -> dict[str, OwnedStream]:
        began, faults, views = self._began, dict.fromkeys(FAULTS, 0), {}
        for share in self.shares.values():
            for name, why in {**share.blocked, **share.waiting}.items():
                if blueprint := self.blueprints.get(name):
                    views[name] = OwnedStream(name, blueprint.detectors, None, why, owned_since=began, faults=faults)
        shown = (it for it in self.runners.values() if it.loaded or it.stream or it.failure)
        return views | {runner.name: runner.view(self._keeper.last_written(runner)) for runner in shown}


def _successor(runner: Runner, blueprint: Blueprint) -> Stream | None:
    """None if the stream can stay as it is."""
    if runner.stream is None or blueprint.is_like(runner.blueprint):
        return None
    stream = blueprint.new_stream()
    try:
        stream.restore_state(runner.stream.export_state())
    except ValueError as error:
        raise InputError(f"streams.{runner.name}: {error}; restart with --reset-state {runner.name}") from error
    return stream
