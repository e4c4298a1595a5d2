"""Every metric, declared once: a scrape and the table in the docs both read `METRICS`."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice

from topowatch.alarm import Readiness
from topowatchd.formats.records import REASONS
from topowatchd.service.view import FAULTS, OwnedStream, Page, ServiceView
from topowatchd.stream.view import StreamView
from topowatchd.web.condition import is_learning, live_condition, snapshot_age
from topowatchd.web.wording import listed

MAX_ALARMS = 50
MAX_LINKS = 200
VERSION = version("topowatch")

Sample = tuple[tuple[str, ...], float]
"""Label values, and the value."""


@dataclass(frozen=True, slots=True)
class Scrape:
    service: ServiceView
    now: float


@dataclass(frozen=True, slots=True)
class Metric:
    """A counter if its name ends in `_total`, and otherwise a gauge."""

    name: str
    labels: tuple[str, ...]
    meaning: str
    read: Callable[[Scrape], Iterable[Sample]]


def _daemon(name: str, meaning: str, read: Callable[[ServiceView], float]) -> Metric:
    return Metric(f"topowatch_{name}", (), meaning, lambda scrape: [((), read(scrape.service))])


def _series(name: str, labels: str, meaning: str, read: Callable[[OwnedStream, Scrape], Iterable[Sample]]) -> Metric:
    """Any number of series for each stream."""

    def samples(scrape: Scrape) -> Iterator[Sample]:
        for stream, owned in scrape.service.streams.items():
            yield from (((stream, *values), value) for values, value in read(owned, scrape))

    return Metric(f"topowatch_{name}", ("stream", *labels.split()), meaning, samples)


def _owned(name: str, meaning: str, read: Callable[[OwnedStream, Scrape], float]) -> Metric:
    return _series(name, "", meaning, lambda owned, scrape: [((), read(owned, scrape))])


def _running(name: str, meaning: str, read: Callable[[StreamView], float | None]) -> Metric:
    """One series for each stream that has not failed and has a value."""

    def samples(owned: OwnedStream, _: Scrape) -> list[Sample]:
        return [] if owned.stream is None or (value := read(owned.stream)) is None else [((), value)]

    return _series(name, "", meaning, samples)


def _counts(keys: Iterable[str], counts: Mapping[str, int]) -> list[Sample]:
    """Zeros too: `increase` misses the first step of a counter that is born at one."""
    return [((key,), counts.get(key, 0)) for key in keys]


def _active(owned: OwnedStream, _: Scrape) -> list[Sample]:
    """A stream that has failed, or is going over its records again, has open alarms that only its pages show."""
    alarms = [page.alarm for page in owned.paging if page.ended is None]
    alarms += [alarm.firing for alarm in owned.stream.open_alarms] if owned.stream else []
    return _counts(owned.detectors, Counter({alarm.id: alarm.detector for alarm in alarms}.values()))


def _raised(owned: OwnedStream, _: Scrape) -> list[Sample]:
    return _counts(owned.detectors, owned.stream.alarms_raised if owned.stream else {})


def _capped(owned: OwnedStream, _: Scrape) -> list[Sample]:
    capped = owned.stream.status.capped if owned.stream else ()
    return [((detector,), detector in capped) for detector in owned.detectors]


def _paged(name: str, labels: str, meaning: str, read: Callable[[Page], Sample]) -> Metric:
    """Past the cap, ended alarms give way to open ones, and newer to older so that no series flickers."""

    def samples(scrape: Scrape) -> Iterator[Sample]:
        paging = {**scrape.service.retired, **{name: it.paging for name, it in scrape.service.streams.items()}}
        for stream, pages in paging.items():
            shown = sorted(pages, key=lambda page: (page.ended is not None, page.alarm.time))[:MAX_ALARMS]
            yield from (((stream, *values), value) for values, value in map(read, shown))

    return Metric(f"topowatch_{name}", ("stream", *labels.split()), meaning, samples)


def _info(page: Page) -> Sample:
    it = page.alarm
    return (it.detector, it.id, it.kind, it.severity, listed(it.at), listed(it.nodes), it.summary), 1


def _detectors(wanted: Callable[[Readiness], bool]) -> Callable[[OwnedStream, Scrape], list[Sample]]:
    def samples(owned: OwnedStream, _: Scrape) -> list[Sample]:
        known = owned.stream.status.detectors if owned.stream else {}
        return [((detector,), detector in known and wanted(known[detector])) for detector in owned.detectors]

    return samples


def _open(page: Page) -> Sample:
    return (page.alarm.detector, page.alarm.id), page.ended is None


def _links(owned: OwnedStream, _: Scrape) -> Iterator[Sample]:
    alarms = (alarm.firing for alarm in (owned.stream.open_alarms if owned.stream else ()))
    return islice((((alarm.detector, alarm.id, *link), 1) for alarm in alarms for link in alarm.links), MAX_LINKS)


def _reading(line: str) -> Callable[[OwnedStream, Scrape], list[Sample]]:
    def samples(owned: OwnedStream, _: Scrape) -> list[Sample]:
        if owned.stream is None:
            return []
        status = owned.stream.status
        values = {name: getattr(status.readings[name], line) for name, it in status.detectors.items() if it.ready}
        return [((detector,), value) for detector, value in values.items() if math.isfinite(value)]

    return samples


def _rejected(scrape: Scrape) -> Iterator[Sample]:
    by_stream = {name: owned.stream.rejected for name, owned in scrape.service.streams.items() if owned.stream}
    for stream, counts in {"": scrape.service.rejected, **by_stream}.items():
        yield from (((stream, reason), counts.get(reason, 0)) for reason in REASONS)


METRICS = (
    _series("alarms_active", "detector", "Open alarms.", _active),
    _series("alarms_total", "detector", "Alarms raised.", _raised),
    _paged(
        "alarm_info",
        "detector id kind severity at nodes summary",
        f"1 from an alarm's start until five minutes past its end, with fixed labels. At most {MAX_ALARMS} a stream.",
        _info,
    ),
    _paged("alarm_open", "detector id", "For each of those alarms, 1 until it ends and then 0.", _open),
    _series(
        "alarm_link",
        "detector id source target",
        f"1 for each link of an open alarm. At most {MAX_LINKS} a stream.",
        _links,
    ),
    _series(
        "evidence", "detector", "Evidence of the test closest to firing. Absent while learning.", _reading("evidence")
    ),
    _series("threshold", "detector", "The evidence at which that test fires.", _reading("threshold")),
    _series("search_capped", "detector", "1 if the last search for a path reached its work cap.", _capped),
    _series(
        "detector_ready", "detector", "1 if it could raise an alarm at the last tick.", _detectors(lambda it: it.ready)
    ),
    _series(
        "detector_blind",
        "detector",
        "1 if it is past its warm-up, and lacks the data that it needs.",
        _detectors(lambda it: it.sight == "blind"),
    ),
    _owned(
        "stream_ready",
        "1 if every detector could raise an alarm now; 0 while one is learning or blind, and while the stream is "
        "catching up, failed, or without data or Kafka.",
        lambda owned, scrape: live_condition(owned, scrape.service, scrape.now).ready,
    ),
    _owned("stream_failed", "1 if the stream has stopped on an error.", lambda owned, _: owned.stream is None),
    _running("stream_learning", "1 while a detector has too little history, and none is blind.", is_learning),
    _running("learned_ticks", "Ticks of history learned.", lambda stream: stream.status.learned_ticks),
    _running("period_seconds", "The time between ticks.", lambda stream: stream.period),
    _running("snapshots_total", "Ticks that had data.", lambda stream: stream.snapshots),
    Metric(
        "topowatch_rejected_total",
        ("stream", "reason"),
        "Records refused. Those that belong to no stream have no stream label.",
        _rejected,
    ),
    _running(
        "unknown_samples_total", "Values for nodes that the topology lacks.", lambda stream: stream.unknown_values
    ),
    _running(
        "wrong_clocks", "Devices whose samples are dropped for their time.", lambda stream: len(stream.wrong_clocks)
    ),
    _running("cables_down", "Dead cables, with or without an open alarm.", lambda stream: len(stream.status.down)),
    _running("silent_ports", "Cabled ports without values, on routers that report.", lambda it: len(it.silent_ports)),
    _running(
        "coarse_devices", "Devices polled faster than they refresh their counters.", lambda it: len(it.coarse_devices)
    ),
    _running(
        "missing_ratio",
        "The share of values that did not come of late, on nodes that are not muted.",
        lambda stream: None if stream.last_time is None else stream.status.missing_share,
    ),
    _running("last_tick_timestamp_seconds", "The event time of the last snapshot.", lambda stream: stream.last_time),
    _owned(
        "snapshot_age_seconds",
        "Time since a snapshot was last accepted, or since this replica took the stream on.",
        lambda owned, scrape: snapshot_age(owned, scrape.now),
    ),
    _owned(
        "checkpoint_age_seconds",
        "Time since the last checkpoint, or since this replica took the stream on.",
        lambda owned, scrape: scrape.now - (owned.last_checkpoint or owned.owned_since),
    ),
    _owned("lag_records", "Records not yet read; from Prometheus, ticks.", lambda owned, _: owned.lag),
    _owned("stream_falling_behind", "1 while its lag is not falling.", lambda owned, _: owned.falling_behind),
    _owned("processing_seconds_total", "Time spent on the stream.", lambda owned, _: owned.processing_seconds),
    _series(
        "faults_total", "kind", f"Faults survived: {', '.join(FAULTS)}.", lambda owned, _: _counts(FAULTS, owned.faults)
    ),
    _daemon("broker_up", "1 while Kafka answers and the group has been joined.", lambda service: service.connected),
    _daemon("broker_outages_total", "Times that the connection to Kafka was lost.", lambda service: service.outages),
    _daemon(
        "prometheus_up",
        "0 while a Prometheus that is read gives no whole reply.",
        lambda service: "Prometheus" not in service.sources or service.sources["Prometheus"].connected,
    ),
    _daemon("reload_successful", "0 if the last reload was refused.", lambda service: not service.reload_error),
    Metric("topowatch_build_info", ("version",), "Always 1.", lambda _: [((VERSION,), 1)]),
)
