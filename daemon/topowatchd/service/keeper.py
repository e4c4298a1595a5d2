"""When checkpoints and journals are read and written. Nothing else decides that."""

import logging
import random
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from topowatchd.checkpoint.format import Header, Unusable
from topowatchd.checkpoint.store import Entry, Store, journal_entry, load_journal, load_newest, to_entry
from topowatchd.checkpoint.streams import capture, refusing_misfits, to_every_slot
from topowatchd.errors import InputError
from topowatchd.service.journal import Journal
from topowatchd.service.runner import Runner
from topowatchd.service.throttle import Throttle
from topowatchd.sources.kafka import Expired, Fenced
from topowatchd.sources.source import Outage, Refused
from topowatchd.stream import Stream

log = logging.getLogger(__name__)

_BATCH_BYTES = 16 << 20
_RETRY_SECONDS = 5.0
_IDLE_SECONDS = 1.0
_REST_WHEN_BEHIND = 9
"""Writing holds up reading. After a write the keeper rests as long again, or this many times as long in a backlog."""


@dataclass(slots=True)
class _Stored:
    """A running stream's newest checkpoint."""

    header: Header | None = None
    revision: int | None = None
    due: float = 0.0


class Keeper:
    def __init__(self, store: Store, every: float, reset: Collection[str], on_progress: Callable[[], None]) -> None:
        self.every = every
        self.reset = set(reset)
        """Streams whose checkpoints are to be ignored, until they have been overwritten."""
        self._store = store
        self._on_progress = on_progress
        self._stored: WeakKeyDictionary[Runner, _Stored] = WeakKeyDictionary()
        self._stamps: dict[str, object] = {}
        self._failed_until = self._resting_until = 0.0
        self._batch_bytes = _BATCH_BYTES
        self._complaints = Throttle(per_second=1 / 60, burst=3)

    def last_written(self, runner: Runner) -> float | None:
        header = self._stored.get(runner, _Stored()).header
        return header.written if header else None

    def load(self, runners: Sequence[Runner]) -> None:
        """Bring each stream up to what is stored, unless what is in memory follows from that."""
        if runners:
            self._store.refresh()
        for runner in runners:
            self._on_progress()
            stamp = self._store.stamp(runner.name)
            if runner.stream is not None and stamp == self._stamps[runner.name]:
                # Reading it all again would make each reconnection over a slow link a long one.
                runner.loaded = True
                continue
            try:
                with refusing_misfits(runner.name):
                    if (journal := self._newer_journal(runner.journal)) is not runner.journal:
                        runner.journal, runner.stream = journal, None
                    if runner.stalled:
                        runner.stream = None
                    else:
                        self._load(runner)
            except (Outage, Refused):
                raise
            except Exception as error:
                runner.fail(error)
            runner.loaded, self._stamps[runner.name] = True, stamp

    def _load(self, runner: Runner) -> None:
        checkpoint, damaged = (None, 0) if runner.name in self.reset else load_newest(self._store, runner.name)
        runner.faults["checkpoint_damaged"] += damaged
        header = checkpoint.header if checkpoint else None
        if runner.stream is not None and header is None:
            self._stored[runner] = _Stored()
        elif runner.stream is None or header != self._stored[runner].header:
            stream = runner.blueprint.new_stream()
            if checkpoint is None:
                log.info("stream %r starts without a checkpoint, from its source's history", runner.name)
            else:
                stream.restore_state(checkpoint.state)
                age = time.time() - checkpoint.header.written
                log.info("stream %r continues from a checkpoint written %.0f s ago", runner.name, age)
                runner.journal.adopt(checkpoint.header.announced)
            self._stored[runner] = _Stored(header, runner.revision + 1)
            runner.start(stream, header.position if header else ())

    def _newer_journal(self, journal: Journal) -> Journal:
        """The stored one if somebody else has written it since, and otherwise this one."""
        name = journal.stream
        try:
            stored = load_journal(self._store, name)
        except Unusable:
            if name not in self.reset:
                raise
            stored = None
        if stored is not None:
            return journal if stored == journal.stored else Journal(name, stored)
        if journal.stored is None and not journal.changed:
            # The checkpoint may be older than journals, or have outlived its own.
            with suppress(Unusable):
                checkpoint = load_newest(self._store, name).checkpoint
                journal.adopt(checkpoint.header.announced if checkpoint else ())
        journal.changed = True
        return journal

    def leftovers(self, in_use: Collection[str], in_memory: Collection[Journal]) -> list[Journal]:
        """The journals of all streams but those in use."""
        self._store.refresh()
        journals = {name: Journal(name) for name in self._store.streams(besides=in_use)}
        journals |= {journal.stream: journal for journal in in_memory if journal.stream not in in_use}
        found = []
        for name, journal in journals.items():
            try:
                found.append(newest := self._newer_journal(journal))
                if newest.open and newest.last_time is None:
                    checkpoint = load_newest(self._store, name).checkpoint
                    newest.last_time = Stream.last_time_in(checkpoint.state) if checkpoint else None
            except Refused:
                raise
            except InputError as error:
                log.error("cannot end the alarms of the removed stream %r: %s", name, error)
        return found

    def save_journals(self, journals: Iterable[Journal]) -> bool:
        """Whether alarms may be sent: not if another replica may have their streams by now."""
        changed = {journal: journal.encode() for journal in journals if journal.changed}
        if changed and time.monotonic() >= self._failed_until:
            try:
                stored = self._write([journal_entry(journal.stream, data) for journal, data in changed.items()])
            except Fenced:
                return False
            for journal, data in changed.items() if stored else ():
                journal.stored, journal.changed = data, False
        return True

    def notice_loss(self, runners: Iterable[Runner], journals: Iterable[Journal]) -> None:
        """If the store has been deleted, have everything written again."""
        with suppress(OSError):
            if self._store.remake():
                self._stored.update({runner: _Stored() for runner in runners})
                for journal in journals:
                    journal.changed |= journal.stored is not None

    def save(self, runners: Iterable[Runner], *, everything: bool = False) -> None:
        """Checkpoint the streams that have changed, if they are due."""
        taken: dict[Runner, _Stored] = {}
        entries: list[Entry] = []
        size = 0
        for runner in runners:
            if time.monotonic() < self._resting_until and not everything:
                break
            if not runner.running or runner.stream is None or not self._wants_saving(runner, everything):
                continue
            stored = self._stored[runner]
            stored.due = time.monotonic() + min(self.every, _RETRY_SECONDS)
            if runner.journal.changed:
                # It could not be stored, and a checkpoint must not get ahead of it.
                runner.faults["checkpoint_failed"] += 1
                continue
            try:
                sequence = stored.header.sequence + 1 if stored.header else 0
                checkpoint = capture(runner.stream, sequence, runner.progress().position)
                new = [to_entry(checkpoint)] if stored.header else to_every_slot(checkpoint)
            except Exception as error:
                runner.fail(error)
                continue
            taken[runner] = _Stored(checkpoint.header, runner.revision)
            entries += new
            size += sum(len(entry.data) for entry in new)
            if size >= self._batch_bytes:
                self._write_checkpoints(taken, entries)
                taken, entries, size = {}, [], 0
        if entries:
            self._write_checkpoints(taken, entries)

    def _wants_saving(self, runner: Runner, everything: bool) -> bool:
        stored = self._stored[runner]
        # No checkpoint gets ahead of what Kafka has yet to acknowledge.
        if runner.journal.unsent or runner.snapshots or not (everything or time.monotonic() >= stored.due):
            return False
        position = runner.progress().position
        if stored.header is None:
            # Stored at once: where a backfill starts depends on the clock, and must not change in a crash.
            return position != ()
        stored.due = time.monotonic() + min(self.every, _IDLE_SECONDS)
        return (stored.header.position, stored.revision) != (position, runner.revision)

    def hurry(self, runner: Runner) -> None:
        """Its config has changed, so a crash should not take it back to before that."""
        self._stored.get(runner, _Stored()).due = 0.0

    def _write_checkpoints(self, taken: dict[Runner, _Stored], entries: list[Entry]) -> None:
        began, behind = time.monotonic(), True
        try:
            written = self._write(entries)
            behind = any(it.catching_up or it.falling_behind for it in map(Runner.progress, taken))
        except Fenced:
            log.info("a checkpoint was not stored, because the group is rebalancing")
            return
        except Outage as error:
            # It may be more than the link carries before the transaction times out.
            self._batch_bytes, written = sum(len(entry.data) for entry in entries) // 4, False
            if not isinstance(error, Expired):
                raise
            # Reconnecting would move streams between replicas, and their checkpoints over the same slow link.
            log.warning("a checkpoint was not stored. %s", error)
        finally:
            took = time.monotonic() - began
            self._resting_until = time.monotonic() + took * (_REST_WHEN_BEHIND if behind else 1)
        if took < _IDLE_SECONDS:
            self._batch_bytes = min(2 * self._batch_bytes, _BATCH_BYTES)
        for runner, stored in taken.items():
            if written:
                # At random, so that many streams do not all stop for a checkpoint at once.
                stored.due = time.monotonic() + self.every * random.uniform(0.75, 1)
                self._stored[runner] = stored
                self.reset.discard(runner.name)
            else:
                runner.faults["checkpoint_failed"] += 1

    def _write(self, entries: list[Entry]) -> bool:
        self._on_progress()
        try:
            self._store.write(entries)
        except (OSError, Refused) as error:
            # Alarms go on. The older checkpoint is intact, and the source has what came since.
            self._failed_until = time.monotonic() + min(self.every, _RETRY_SECONDS)
            if self._complaints.take():
                log.error("cannot store checkpoints: %s", error)
            return False
        self._stamps.update({entry.stream: self._store.stamp(entry.stream) for entry in entries})
        return True
