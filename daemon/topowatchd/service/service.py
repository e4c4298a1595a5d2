"""The daemon's loop: poll each source, journal and send the alarms, and checkpoint."""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace

from topowatchd.checkpoint.streams import choose_store
from topowatchd.compiling import reporting_compiler_passes
from topowatchd.config import Config
from topowatchd.errors import InputError
from topowatchd.service.keeper import Keeper
from topowatchd.service.link import Link
from topowatchd.service.notify import Notifier
from topowatchd.service.outlet import Outlet
from topowatchd.service.sources import Offer, Sources
from topowatchd.service.view import Connection, ServiceView
from topowatchd.service.workload import Workload
from topowatchd.sources.kafka import Transport
from topowatchd.sources.source import Share
from topowatchd.stream import AlarmRecord

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_VIEW_SECONDS = 0.25


def log_alarm(alarm: AlarmRecord) -> None:
    level, ending = (logging.WARNING, "") if alarm.state == "firing" else (logging.INFO, f" ({alarm.ending})")
    what = f"{alarm.detector} alarm {alarm.id} {alarm.state}{ending} at {alarm.time}"
    log.log(level, "stream %r: %s: %r", alarm.stream, what, alarm.summary)


class Service:
    """`stop`, `reload` and `view` may be called from any thread, and from signal handlers.

    `transport` is None if the config has no `kafka`. Alarms then go only to the metrics, the page and the log.
    """

    def __init__(
        self,
        config: Config,
        transport: Transport | None,
        *,
        other_sources: Sequence[Offer] = (),
        on_alarm: Callable[[AlarmRecord], None] = log_alarm,
        reset_state: Collection[str] = (),
    ) -> None:
        if unknown := set(reset_state) - config.streams.keys():
            raise InputError(f"cannot reset the state of {min(unknown)!r}: the config has no such stream")
        self._sources = Sources(transport, *other_sources)
        kafka = self._sources.kafka
        self._store = choose_store(config, transport, self._beat, kafka.fence if kafka else dict)
        self._outlet = Outlet(kafka, config.require_kafka()) if kafka else None
        self._keeper = Keeper(self._store, config.state.checkpoint_every, reset_state, self._beat)
        self._work = Workload(config, self._sources, self._keeper, on_alarm)
        self._notifier = Notifier()
        self._view = ServiceView(started=time.time(), heartbeat=time.time())
        self._busy: set[Link] = set()
        """The sources whose last poll brought something."""
        self._arriving: set[Link] = set()
        """The sources that have given a share, whose streams are yet to be loaded."""
        self._show_at = 0.0
        # Plain attributes: a signal handler that took a lock could wait for the very thread it interrupted.
        self._stopping = False
        self._next_config: Callable[[], Config] | None = None
        self._show()

    def view(self) -> ServiceView:
        return self._view

    def stop(self) -> None:
        self._stopping = True

    def reload(self, load: Callable[[], Config]) -> None:
        self._next_config = load

    def run(self) -> None:
        """Blocks until `stop`. Raises `InputError` if what is wrong at the start is for the operator to put right."""
        with self._store.locked(), reporting_compiler_passes(self._beat), ExitStack() as sources:
            for link in self._sources.links:
                sources.callback(link.source.close)
            self._notifier.ready()
            while not self._stopping:
                self._poll()
                self._settle()
                self._attend()
            self._notifier.stopping()
            self._settle(stopping=True)
        log.info("stopped")

    def _poll(self) -> None:
        links = [link for link in self._sources.links if not link.resting]
        if not links:
            time.sleep(_POLL_SECONDS / 4)
        busy, self._busy = self._busy, set()
        for link in links:
            # An idle source must not hold up a busy one.
            timeout = 0 if busy and link not in busy else _POLL_SECONDS / len(links)
            with self._guarded(link):
                if events := link.source.poll(self._work.running(link), timeout):
                    self._busy.add(link)
                    self._work.take(link, events, self._beat)
                if any(isinstance(event, Share) for event in events):
                    self._arriving.add(link)

    def _guarded(self, link: Link | None) -> AbstractContextManager[None]:
        return nullcontext() if link is None else link.guarded(self._note_outage)

    def _note_outage(self, link: Link) -> None:
        self._arriving.discard(link)
        self._show()

    def _settle(self, *, stopping: bool = False) -> None:
        """The order is what makes a crash harmless: journals, then alarms, then checkpoints."""
        work, keeper, kafka = self._work, self._keeper, self._sources.kafka
        if work.config.state.topic is not None and not (kafka and kafka.usable):
            return
        with self._guarded(self._sources.kafka_link):
            keeper.notice_loss(work.runners.values(), work.journals)
            work.load()
            self._note_arrivals()
            if not keeper.save_journals(work.journals):
                return
            if self._outlet is not None:
                self._outlet.deliver(work.journals, work.runners, work.rejects)
            else:
                for journal in work.journals:
                    journal.mark_sent()
            if keeper.save_journals(work.journals):
                keeper.save(work.runners.values(), everything=stopping)

    def _note_arrivals(self) -> None:
        while self._arriving:
            link = self._arriving.pop()
            if not link.has_connected:
                self._work.check_start()
            link.note_connected()
            self._show()

    def _attend(self) -> None:
        self._beat()
        if self._next_config is not None:
            load, self._next_config = self._next_config, None
            self._reload(load)
        if time.monotonic() >= self._show_at:
            self._show()

    def _reload(self, load: Callable[[], Config]) -> None:
        self._notifier.reloading()
        try:
            self._work.reconfigure(load())
        except Exception as error:
            trace = not isinstance(error, InputError)
            log.error("reload refused, the old config stays: %s", error, exc_info=trace)
            self._view = replace(self._view, reload_error=str(error) or repr(error))
        else:
            log.info("reloaded the config")
            self._view = replace(self._view, reload_error="")
        self._notifier.ready()

    def _beat(self) -> None:
        self._notifier.feed_watchdog()
        if time.time() - self._view.heartbeat > _VIEW_SECONDS or time.time() < self._view.heartbeat:
            self._view = replace(self._view, heartbeat=time.time())

    def _show(self) -> None:
        began, work, kafka = time.monotonic(), self._work, self._sources.kafka_link
        work.review()
        broker = kafka.state if kafka else Connection(connected=True)
        self._view = replace(
            self._view,
            connected=broker.connected,
            broker_error=broker.error,
            outages=broker.outages,
            sources={link.source.name: link.state for link in self._sources.links},
            streams=work.views(),
            retired={journal.stream: journal.pages() for journal in work.retired},
            rejected=dict(work.rejects.unrouted),
            checkpoint_every=self._keeper.every,
            silences=work.config.silences,
        )
        # With many streams, looking at them all takes at most a twentieth of the time.
        self._show_at = time.monotonic() + max(_VIEW_SECONDS, 20 * (time.monotonic() - began))
