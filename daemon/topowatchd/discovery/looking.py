"""Looks at a Prometheus or a topic, and gives a stream's settings with a sample of its data."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from topowatchd.config.stream import Duration, Fields, Format, StreamConfig
from topowatchd.discovery.matching import Hints, Seen, Settings, cannot_tell, on_nodes, on_ports
from topowatchd.errors import InputError
from topowatchd.formats import vocabulary
from topowatchd.formats.collectors.flat_json import rows_in
from topowatchd.formats.collectors.points import Points, decoder_for, read_points
from topowatchd.formats.collectors.selection import Everything
from topowatchd.formats.collectors.template import Template
from topowatchd.formats.records import UNREADABLE, BadRecord, Records
from topowatchd.formats.snapshots import SnapshotDecoder
from topowatchd.formats.window import Window
from topowatchd.sources.history import newest_records
from topowatchd.sources.kafka import Transport
from topowatchd.sources.prometheus.client import Client
from topowatchd.sources.prometheus.queries import selector
from topowatchd.sources.prometheus.sampling import LOOK_BACK, last_seen, latest_samples
from topowatchd.sources.recording.guesses import ENOUGH_SAMPLES, are_counters, usual_step
from topowatchd.text.names import UnknownNames
from topowatchd.topology import Topology, read_topology
from topowatchd.topology.slots import Slots

_FORMATS: tuple[Format, ...] = (
    "telegraf-json",
    "gnmic",
    "prometheus-kafka-adapter",
    "otlp-json",
    "otlp-proto",
    "telegraf-line",
    "json",
)
"""In a tie the first counts, and flat JSON fits many records."""
_RECORDS, _RECORDS_TRIED = (20_000, 200_000, 1_000_000), 200
_SPANS = (600, 3600, 6 * 3600, 4 * 86_400)
_FEW_METRICS = 20
"""A server with no more than this is searched for a signal on nodes without being told its name."""


class Found(NamedTuple):
    name: str
    settings: Settings
    sample: Records | Window


class TopologyFile(NamedTuple):
    """A topology file, read both ways."""

    nodes: Topology
    links: Topology | None

    @classmethod
    def read(cls, path: Path, columns: Sequence[str]) -> "TopologyFile":
        nodes = read_topology(path, columns=columns)
        try:
            return cls(nodes, read_topology(path, "links", columns=columns))
        except InputError:
            return cls(nodes, None)

    def place(self, seen: Sequence[Seen], metrics: Sequence[str], hints: Hints) -> Settings:
        slots = Slots(self.links) if self.links and not hints.node else None
        if slots and slots.cabled and (settings := on_ports(seen, slots, hints)):
            return settings
        # Counters of ports whose names do not match are no signal on nodes.
        if slots and slots.cabled and any(vocabulary.roles_of(it.metric) for it in seen):
            raise cannot_tell(seen, metrics, slots.cabled_names[slots.nodes :])
        if settings := on_nodes(seen, Slots(self.nodes), hints):
            return settings
        raise cannot_tell(seen, metrics, self.nodes.nodes)


def look_at_prometheus(client: Client, file: TopologyFile, hints: Hints) -> Found:
    metrics = client.metric_names(max(client.now() - LOOK_BACK, 0))
    names = hints.names or [*filter(vocabulary.roles_of, metrics)] or (metrics if len(metrics) <= _FEW_METRICS else [])
    if not names or (until := last_seen(client, selector(names, {}))) is None:
        raise cannot_tell([], metrics, file.nodes.nodes)
    current = client.results("query", query=selector(names, {}), time=f"{until:.3f}")
    labels = [msgspec.json.decode(result.metric, type=dict[str, str]) for result in current]
    settings = file.place([Seen(it.get("__name__", ""), it) for it in labels], metrics, hints)
    matching = selector(_names_in(settings), settings.get("where", {}))
    for span in _SPANS:
        window = latest_samples(client, matching, Everything(), until, span)
        if window.counts.max(initial=0) >= ENOUGH_SAMPLES:
            break
    return Found("network", _timed(settings, window.points(), hints), window)


def look_at_topic(transport: Transport, topic: str, file: TopologyFile, hints: Hints) -> Found:
    records = newest_records(transport, [topic], _RECORDS_TRIED)
    if not records:
        raise InputError(f"topic {topic} holds no records to look at")
    if found := _as_snapshots(records, file, hints):
        return found._replace(settings={"topic": topic} | found.settings)
    config = max((_reading(format, records) for format in _FORMATS), key=lambda it: _readable(it, records))
    if not _readable(config, records):
        example = f"one begins {(records[-1].value or b'')[:200]!r}"
        raise InputError(f"the records of {topic} are in none of the formats {', '.join(_FORMATS)}; {example}")
    decoder, records = decoder_for(config, Everything()), newest_records(transport, [topic], _RECORDS[0])
    points = read_points(decoder, records)
    seen = [Seen(series[1], decoder.tags(series)) for series in dict.fromkeys(points.series)]
    settings = file.place(seen, [it.metric for it in seen], hints)
    if config.fields:
        # Any other text may differ from poll to poll, and would make each sample a series of its own.
        tags = [
            tag for key in ("node", "device", "interface") if key in settings for tag in Template(settings[key]).tags
        ]
        decoder = decoder_for(replace(config, fields=replace(config.fields, tags=tuple(tags))), Everything())
        points = read_points(decoder, records)
    for had, count in pairwise(_RECORDS):
        if len(records) < had or len(points.series) >= ENOUGH_SAMPLES * len(set(points.series)):
            break
        points = read_points(decoder, records := newest_records(transport, [topic], count))
    fields = {key: value for key in ("metric", "value") if (value := getattr(config.fields, key, ""))}
    written = {"topic": topic, "format": config.format} | ({"fields": fields} if fields else {}) | settings
    return Found("network", _timed(written, points, hints), records)


def _reading(format: Format, records: Records) -> StreamConfig:
    """Settings under which every metric and tag of such records is read."""
    fields = _flat_fields(records) if format == "json" else None
    return StreamConfig(topic="t", topology=Path(), period=Duration(1), signal_on="links", format=format, fields=fields)


def _flat_fields(records: Records) -> Fields:
    """Any text may be a tag."""
    rows = []
    for record in records:
        with suppress(*UNREADABLE):
            rows += rows_in(record.value or b"")
    texts = Counter(name for row in rows for name, value in row.items() if isinstance(value, str))
    tags = [name for name in texts if not name.endswith(("time", "timestamp", "ts", "value"))]
    metric = next((name for name in ("metric", "name", "key", "field") if name in tags), "")
    named = bool(metric) and all("value" in row for row in rows)
    return Fields(metric=metric * named, value="value" * named, tags=tuple(tags))


def _readable(config: StreamConfig, records: Records) -> int:
    return len({record.offset for record in read_points(decoder_for(config, Everything()), records).records})


def _as_snapshots(records: Records, file: TopologyFile, hints: Hints) -> Found | None:
    for signal_on, topology in (("nodes", file.nodes), ("links", file.links)):
        decoder, times = SnapshotDecoder(Slots(topology or file.nodes), UnknownNames()), dict[bytes, list[float]]()
        for record in records:
            try:
                time, _ = decoder.decode(record.value)
            except BadRecord:
                continue
            times.setdefault(bytes(record.key or b""), []).append(time)
        if times:
            key = max(times, key=lambda it: len(times[it]))
            period = _period(np.zeros(len(times[key]), np.intp), np.sort(times[key]), hints)
            return Found(key.decode(errors="replace") or "network", {"period": period, "signal_on": signal_on}, records)
    return None


def _names_in(settings: Settings) -> list[str]:
    listed = settings["metric"].values() if isinstance(settings["metric"], dict) else [settings["metric"]]
    return [name for names in listed for name in ([names] if isinstance(names, str) else names)]


def _timed(settings: Settings, points: Points, hints: Hints) -> Settings:
    """With the period, and the kind if that is open."""
    metric = settings["metric"]
    signal = {role: metric[role] for role in ("out", "in") if role in metric} if isinstance(metric, dict) else metric
    names, numbers = set(_names_in({"metric": signal})), dict[object, int]()
    series = np.array([numbers.setdefault(it, len(numbers)) if it[1] in names else -1 for it in points.series])
    order = np.lexsort((points.times, series))[np.count_nonzero(series < 0) :]
    settings = settings | {"period": _period(series[order], points.times[order], hints)}
    if "kind" in settings or hints.kind:
        rising = are_counters(series[order], points.values[order], must_tell=True)
        settings["kind"] = hints.kind or ("counter" if rising else "gauge")
    return settings | ({"rename": hints.rename} if hints.rename else {})


def _period(series: np.ndarray, times: np.ndarray, hints: Hints) -> str:
    if (period := hints.period or usual_step(series, times)) is None:
        raise InputError("no series has two samples yet, so their interval is not known; give it with --period")
    return f"{period / 60:g}m" if period % 60 == 0 else f"{period:g}s"
