"""When checkpoints are read and written."""

import logging
import random
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from topowatchd.checkpoint.format import Header
from topowatchd.checkpoint.store import Entry, Store, load_newest, to_entry
from topowatchd.checkpoint.streams import capture, refusing_misfits, to_every_slot
from topowatchd.service.runner import Runner
from topowatchd.service.throttle import Throttle
from topowatchd.sources.kafka import Fenced, Outage, Partition, Refused

log = logging.getLogger(__name__)

_BATCH_BYTES = 16 << 20
_RETRY_SECONDS = 5.0


class Keeper:
    def __init__(self, store: Store, every: float, reset: Collection[str], on_progress: Callable[[], None]) -> None:
        self.every = every
        self.reset = set(reset)
        """Streams whose stored state is to be ignored, until it has been overwritten."""
        self._store = store
        self._on_progress = on_progress
        self._complaints = Throttle(per_second=1 / 60, burst=3)

    def load(self, runners: Sequence[Runner]) -> None:
        """Bring each stream up to its newest checkpoint, unless what is in memory follows from that one."""
        if runners:
            self._store.refresh()
        for runner in runners:
            self._on_progress()
            try:
                with refusing_misfits(runner.name):
                    self._load(runner)
            except (Outage, Refused):
                raise
            except Exception as error:
                runner.fail(error)

    def _load(self, runner: Runner) -> None:
        checkpoint, damaged = (None, 0) if runner.name in self.reset else load_newest(self._store, runner.name)
        runner.faults["checkpoint_damaged"] += damaged
        header = checkpoint.header if checkpoint else None
        if runner.stream is not None and header in (None, runner.stored):
            if header is None:
                runner.stored, runner.changed = None, True
            return
        stream = runner.blueprint.new_stream()
        if checkpoint is None:
            log.info("stream %r starts without a checkpoint, from its topic's history", runner.name)
        else:
            stream.restore_state(checkpoint.state)
            age = time.time() - checkpoint.header.written
            log.info("stream %r continues from a checkpoint written %.0f s ago", runner.name, age)
        runner.start(stream, header)

    def save(self, runners: Iterable[Runner], offsets: Mapping[Partition, int]) -> None:
        """Checkpoint those that have changed. `offsets` are the group's; the runners' own are settled."""
        headers: dict[Runner, Header] = {}
        entries: list[Entry] = []
        size = 0
        for runner in runners:
            runner.checkpoint_at = time.monotonic() + min(self.every, _RETRY_SECONDS)
            if runner.stream is None or runner.outbox or not runner.changed:
                continue
            try:
                sequence = runner.stored.sequence + 1 if runner.stored else 0
                checkpoint = capture(runner.stream, sequence, runner.positions())
                new = [to_entry(checkpoint)] if runner.stored else to_every_slot(checkpoint)
            except Exception as error:
                runner.fail(error)
                continue
            headers[runner] = checkpoint.header
            entries += new
            size += sum(len(entry.data) for entry in new)
            if size >= _BATCH_BYTES:
                self._write(headers, entries, offsets)
                headers, entries, size = {}, [], 0
        if entries:
            self._write(headers, entries, offsets)

    def _write(self, headers: Mapping[Runner, Header], entries: list[Entry], offsets: Mapping[Partition, int]) -> None:
        self._on_progress()
        try:
            self._store.write(entries, offsets)
        except Fenced:
            log.info("a checkpoint was not stored, because the group is rebalancing")
        except (OSError, Refused) as error:
            # Alarms go on. The older checkpoint is intact, and the records since then are in Kafka.
            for runner in headers:
                runner.faults["checkpoint_failed"] += 1
            if self._complaints.take():
                log.error("cannot store checkpoints: %s", error)
        else:
            for runner, header in headers.items():
                runner.stored, runner.changed = header, False
                # At random, so that many streams do not all stop for a checkpoint at once.
                runner.checkpoint_at = time.monotonic() + self.every * random.uniform(0.75, 1)
                self.reset.discard(runner.name)
