"""The daemon's loop: connect, work, and after any trouble back off and connect again."""

import logging
import random
import time
from collections.abc import Callable, Collection
from dataclasses import replace

from topowatchd.checkpoint.streams import choose_store
from topowatchd.config import Config
from topowatchd.errors import InputError
from topowatchd.service.compiling import reporting_compiler_passes
from topowatchd.service.keeper import Keeper
from topowatchd.service.notify import Notifier
from topowatchd.service.session import CannotRun, Session
from topowatchd.service.view import FAULTS, OwnedStream, ServiceView
from topowatchd.service.workload import Workload
from topowatchd.sources.kafka import Outage, Transport
from topowatchd.stream import AlarmRecord

log = logging.getLogger(__name__)

_VIEW_SECONDS = 0.25
_FIRST_BACKOFF_SECONDS = 0.25
_LAST_BACKOFF_SECONDS = 15.0
_STEADY_SECONDS = 30.0


def log_alarm(alarm: AlarmRecord) -> None:
    level, ending = (logging.WARNING, "") if alarm.state == "firing" else (logging.INFO, f" ({alarm.ending})")
    what = f"{alarm.detector} alarm {alarm.id} {alarm.state}{ending} at {alarm.time}"
    log.log(level, "stream %r: %s: %r", alarm.stream, what, alarm.summary)


class Service:
    """`stop`, `reload` and `view` may be called from any thread, and from signal handlers."""

    def __init__(
        self,
        config: Config,
        transport: Transport,
        *,
        on_alarm: Callable[[AlarmRecord], None] = log_alarm,
        reset_state: Collection[str] = (),
    ) -> None:
        if unknown := set(reset_state) - config.streams.keys():
            raise InputError(f"cannot reset the state of {min(unknown)!r}: the config has no such stream")
        self._transport = transport
        self._store = choose_store(config, transport, self._beat)
        keeper = Keeper(self._store, config.state.checkpoint_every, reset_state, self._beat)
        self._work = Workload(config, keeper, on_alarm)
        self._notifier = Notifier()
        self._view = ServiceView(started=time.time(), heartbeat=time.time(), checkpoint_every=keeper.every)
        self._session: Session | None = None
        self._backoff = _FIRST_BACKOFF_SECONDS
        self._show_at = 0.0
        # Plain attributes: a signal handler that took a lock could wait for the very thread it interrupted.
        self._stopping = False
        self._next_config: Callable[[], Config] | None = None

    def view(self) -> ServiceView:
        return self._view

    def stop(self) -> None:
        self._stopping = True

    def reload(self, load: Callable[[], Config]) -> None:
        self._next_config = load

    def run(self) -> None:
        """Blocks until `stop`. Raises `InputError` if what is wrong at the start is for the operator to put right."""
        with self._store.locked(), reporting_compiler_passes(self._beat):
            self._notifier.ready()
            while not self._stopping:
                began = time.monotonic()
                try:
                    self._work_one_session()
                except (Outage, InputError) as error:
                    if isinstance(error, CannotRun) or not (self._work.has_run or isinstance(error, Outage)):
                        raise
                    if time.monotonic() - began > _STEADY_SECONDS:
                        self._backoff = _FIRST_BACKOFF_SECONDS
                    self._wait_out(error)
        log.info("stopped")

    def _work_one_session(self) -> None:
        try:
            self._session = session = Session(self._work, self._transport, self._beat)
            while not (self._stopping or session.outdated):
                session.step()
                if session.reader is not None and not self._view.connected:
                    self._note_connected(session)
                self._attend()
            if self._stopping:
                self._notifier.stopping()
            self._work.deliver(self._transport)
            session.checkpoint(self._work.runners.values())
        except (Outage, InputError) as error:
            outages = self._view.outages + (not self._view.broker_error)
            self._view = replace(self._view, connected=False, broker_error=str(error), outages=outages)
            raise
        finally:
            if self._session is not None:
                self._session.settle()
            self._session = None
            self._transport.close()

    def _note_connected(self, session: Session) -> None:
        if not self._work.has_run:
            if why := session.hopeless():
                raise CannotRun(why)
            if elsewhere := self._work.keeper.reset - self._work.runners.keys() - session.stalled.keys():
                raise CannotRun(f"cannot reset {min(elsewhere)!r}, which another replica runs; stop the others first")
        self._work.has_run = True
        self._show()
        self._view = replace(self._view, connected=True, broker_error="")

    def _wait_out(self, error: Exception) -> None:
        pause = self._backoff * random.uniform(0.5, 1)
        self._backoff = min(2 * self._backoff, _LAST_BACKOFF_SECONDS)
        log.warning("%s (connecting again in %.1f s)", error, pause)
        until = time.monotonic() + pause
        while time.monotonic() < until and not self._stopping:
            self._attend()
            time.sleep(0.05)
        if self._stopping:
            self._notifier.stopping()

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
            return
        finally:
            self._notifier.ready()
        log.info("reloaded the config")
        self._view = replace(self._view, reload_error="", checkpoint_every=self._work.keeper.every)
        if self._session is not None:
            self._session.reconfigured()

    def _beat(self) -> None:
        self._notifier.feed_watchdog()
        if time.time() - self._view.heartbeat > _VIEW_SECONDS or time.time() < self._view.heartbeat:
            self._view = replace(self._view, heartbeat=time.time())

    def _show(self) -> None:
        began, work, session = time.monotonic(), self._work, self._session
        lag = session.reader.lag() if session and session.reader else {}
        streams = {name: runner.view(lag) for name, runner in work.runners.items()}
        for name, why in (session.stalled | session.unrun).items() if session else ():
            if name in work.blueprints:
                detectors, faults = work.blueprints[name].detectors, dict.fromkeys(FAULTS, 0)
                streams[name] = OwnedStream(name, detectors, None, why, owned_since=self._view.started, faults=faults)
        self._view = replace(
            self._view, streams=streams, rejected=dict(work.rejects.unrouted), silences=work.config.silences
        )
        # With many streams, looking at them all takes at most a twentieth of the time.
        self._show_at = time.monotonic() + max(_VIEW_SECONDS, 20 * (time.monotonic() - began))
