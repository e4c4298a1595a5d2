"""Shows how live records map to a stream's nodes, for `check --sample`."""

from collections import Counter, defaultdict

import numpy as np

from topowatchd.config.stream import StreamConfig
from topowatchd.formats.collectors.mapping import Mapping, Placement
from topowatchd.formats.collectors.points import DECODERS, read_points
from topowatchd.formats.records import BadRecord, Records, Rejection
from topowatchd.formats.snapshots import SnapshotDecoder
from topowatchd.text.names import UnknownNames, list_names
from topowatchd.text.times import format_duration, format_time
from topowatchd.ticks.routing import Router
from topowatchd.topology.model import Topology

_EXAMPLES = 5
_NAMES = 20


def describe_sample(name: str, config: StreamConfig, topology: Topology, records: Records) -> list[str]:
    """Lines of plain text. Whatever comes from a record is quoted, so it holds no control characters."""
    if not records:
        return ["no records to sample"]
    sample = _Sample(config, topology)
    if config.format == "snapshot":
        sample.read_snapshots(name, records)
    else:
        sample.read_collector(records)
    return sample.describe()


class _Sample:
    def __init__(self, config: StreamConfig, topology: Topology) -> None:
        self._config, self._topology = config, topology
        self._lines: list[str] = []
        self._unknown = UnknownNames()
        self._rejections: list[Rejection] = []
        self._heard = np.zeros(len(topology.nodes), bool)
        self._silent_interfaces: list[str] = []
        self._times: dict[object, list[float]] = defaultdict(list)

    def read_snapshots(self, name: str, records: Records) -> None:
        batches, _ = Router({name: self._config}).route((self._config.topics[0], 0), records)
        own = batches[name].records if batches else []
        self._lines.append(f"{len(own):,} of {len(records):,} records are keyed {name!r}, or not at all")
        decoder = SnapshotDecoder(self._topology, self._unknown)
        for record in own:
            try:
                time, row = decoder.decode(record.value)
            except BadRecord as refused:
                self._rejections.append(refused.of(record))
            else:
                self._times[name].append(time)
                self._heard |= ~np.isnan(row)

    def read_collector(self, records: Records) -> None:
        config = self._config
        mapping = Mapping(config, self._topology, self._unknown)
        points = read_points(mapping.decoder, records)
        _, _, unplaced = mapping.samples(points, config.period)
        self._rejections += points.rejections + unplaced
        self._lines.append(f"{len(records):,} records hold {len(points.series):,} samples of {config.metric!r}")
        if not points.series:
            offered = read_points(DECODERS[config.format](None, None), records).series
            if metrics := sorted({metric for _, metric, _ in offered}):
                self._lines.append(f"`metric` is {list_names([config.metric or ''], metrics)}")
                self._lines.append(f"metrics in the sample: {list_names(metrics, limit=_NAMES)}")
            if config.measurement and offered:
                self._lines.append(f"measurements: {list_names(sorted({key[0] for key in offered}), limit=_NAMES)}")
        placed: dict[str, list[Placement]] = defaultdict(list)
        for series, index in {series: index for index, series in enumerate(points.series)}.items():
            try:
                placement = mapping.place(series)
            except BadRecord:
                continue
            placed[placement.outcome].append(placement)
            if placement.outcome == "used" and len(placed["used"]) <= _EXAMPLES:
                kind = "counter" if mapping.decoder.is_counter(series, config.kind) else "gauge"
                value = int(points.whole[index]) + (points.rest[index] or 0)
                self._lines.append(f"{mapping.decoder.tags(series)!r:.300} -> {placement.name!r}, {kind} at {value}")
        for series, time in zip(points.series, points.times.tolist(), strict=True):
            self._times[series].append(time)
        self._summarise(mapping, placed)

    def _summarise(self, mapping: Mapping, placed: dict[str, list[Placement]]) -> None:
        if placed["filtered"]:
            self._lines.append(f"series left out by `where`: {len(placed['filtered']):,}")
        series_of = Counter(placement.name for placement in placed["used"])
        if summed := [name for name, count in series_of.items() if count > 1]:
            self._lines.append(f"several series are added up for {list_names(summed)}; narrow with `where` if unmeant")
        given = np.full(len(mapping.slots), np.nan)
        given[mapping.slots.locate(series_of)] = 0
        self._heard = ~np.isnan(mapping.slots.to_nodes(given))
        self._silent_interfaces = [name for name in mapping.slots.names[len(self._heard) :] if name not in series_of]
        if unlinked := sorted({placement.name for placement in placed["not a link"]}):
            self._lines.append(f"interfaces on no link, ignored: {list_names(unlinked, self._silent_interfaces)}")

    def describe(self) -> list[str]:
        lines, topology = self._lines, self._topology
        if self._times:
            first, last = min(map(min, self._times.values())), max(map(max, self._times.values()))
            lines.append(f"times run from {format_time(first)} to {format_time(last)}")
            steps = np.concatenate([np.diff(np.unique(times)) for times in self._times.values()])
            if len(steps) and not 0.8 < (step := float(np.median(steps))) / self._config.period < 1.25:
                period = format_duration(self._config.period)
                lines.append(f"values come every {format_duration(step)}, but `period` is {period}")
        counts = Counter(rejection.reason for rejection in self._rejections)
        for reason, detail in {rejection.reason: rejection.detail for rejection in self._rejections}.items():
            lines.append(f"rejected as {reason}: {counts[reason]:,}, such as {detail!r}")
        if self._unknown.names:
            known = [*topology.nodes, *{circuit.sender: 0 for circuit in topology.circuits.values()}]
            lines.append(f"not in the topology: {list_names(list(self._unknown.names), known, _NAMES)}")
        lines.append(f"{self._heard.sum():,} of {len(self._heard):,} nodes got a value")
        if silent := [topology.nodes[column] for column in np.flatnonzero(~self._heard)]:
            lines.append(f"got nothing: {list_names(silent, limit=_NAMES)}")
        if self._silent_interfaces:
            lines.append(f"interfaces that got nothing: {list_names(self._silent_interfaces, limit=_NAMES)}")
        return lines
