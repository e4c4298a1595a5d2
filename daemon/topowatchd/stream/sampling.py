"""Shows how live records map to a stream's nodes, for `check --sample`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from topowatchd.config.stream import StreamConfig
from topowatchd.formats.collectors.formats import Series
from topowatchd.formats.collectors.mapping import Mapping, Placement
from topowatchd.formats.collectors.points import Points, decoder_for, read_points
from topowatchd.formats.collectors.selection import Everything
from topowatchd.formats.records import BadRecord, Records, Rejection
from topowatchd.formats.samples import Samples
from topowatchd.formats.snapshots import SnapshotDecoder
from topowatchd.formats.vocabulary import plain_path
from topowatchd.formats.window import Window
from topowatchd.stream.abilities import abilities
from topowatchd.text.names import UnknownNames, list_names, near_match
from topowatchd.text.times import format_duration, format_time
from topowatchd.ticks.routing import Router
from topowatchd.ticks.series import POLLED_TOO_FAST, SeriesTable
from topowatchd.topology.model import Topology
from topowatchd.topology.slots import Slots

_EXAMPLES = 5
_NAMES, _METRICS = 20, 100
_TICKS_TRIED = 500
"""To either side of the middle of the sample."""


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


def describe_window(config: StreamConfig, topology: Topology, window: Window) -> list[str]:
    """The same for samples from Prometheus."""
    sample = _Sample(config, topology)
    sample.read_points(window.points(), f"{len(window.series):,} series", window.series)
    return sample.describe()


class _Sample:
    def __init__(self, config: StreamConfig, topology: Topology) -> None:
        self._config, self._topology = config, topology
        self._lines: list[str] = []
        self._unknown = UnknownNames()
        self._rejections: list[Rejection] = []
        self._slots, self._heard = Slots(topology), set[int]()
        self._times: dict[object, list[float]] = defaultdict(list)

    def read_snapshots(self, name: str, records: Records) -> None:
        batches, _ = Router({name: self._config}).route((self._config.topics[0], 0), records)
        own = batches[name].records if batches else []
        self._lines.append(f"{len(own):,} of {len(records):,} records are keyed {name!r}, or not at all")
        decoder = SnapshotDecoder(self._slots, self._unknown)
        for record in own:
            try:
                time, row = decoder.decode(record.value)
            except BadRecord as refused:
                self._rejections.append(refused.of(record))
            else:
                self._times[name].append(time)
                self._heard.update(np.flatnonzero(~np.isnan(row)).tolist())

    def read_collector(self, records: Records) -> None:
        offered = read_points(decoder_for(self._config, Everything()), records).series
        self.read_points(read_points(decoder_for(self._config), records), f"{len(records):,} records", offered)

    def read_points(self, points: Points, origin: str, offered: list[Series]) -> None:
        config = self._config
        mapping = Mapping(config, decoder_for(config), self._slots, self._unknown)
        samples, _, unplaced = mapping.samples(points, config.period)
        self._rejections += points.rejections + unplaced
        wanted = config.metrics
        of = list_names(wanted, limit=_NAMES) if wanted else "the usual interface counters"
        self._lines.append(f"{origin} hold {len(points.series):,} samples of {of}")
        self._list_metrics(offered, wanted)
        placed: dict[str, list[Placement]] = defaultdict(list)
        for series, index in {series: index for index, series in enumerate(points.series)}.items():
            try:
                placement = mapping.place(series, tags := mapping.tags(series))
            except BadRecord:
                continue
            placed[placement.outcome].append(placement)
            if placement.outcome == "used" and len(placed["used"]) <= _EXAMPLES:
                kind = "counter" if mapping.is_counter(series, placement) else "gauge"
                what = " ".join(filter(None, [placement.role, kind]))
                self._lines.append(f"{tags!r:.300} -> {placement.name!r}, {what} at {points.values[index]:.17g}")
        for series, time in zip(points.series, points.times.tolist(), strict=True):
            self._times[series].append(time)
        self._summarise(placed)
        self._check_refresh(samples, list(mapping.devices))

    def _list_metrics(self, offered: list[Series], wanted: list[str]) -> None:
        metrics = sorted({metric for _, metric, _ in offered})
        if metrics:
            self._lines.append(f"metrics in the sample: {list_names(metrics, limit=_METRICS)}")
        if absent := [name for name in wanted if metrics and plain_path(name) not in set(map(plain_path, metrics))]:
            self._lines.append(f"not among them: {list_names(absent, metrics)}")
        if self._config.measurement and offered:
            self._lines.append(f"measurements: {list_names(sorted({key[0] for key in offered}), limit=_NAMES)}")

    def _summarise(self, placed: dict[str, list[Placement]]) -> None:
        slots, used = self._slots, placed["used"]
        for outcome, what in (
            ("filtered", "series left out by `where`"),
            ("no role", "series that fill no role, such as outbound errors, ignored"),
            ("nameless", "ports without a name, ignored"),
        ):
            self._lines += [f"{what}: {len(placed[outcome]):,}"] if placed[outcome] else []
        parts = Counter(slot for slot, _ in {(it.slot, tuple(sorted(it.part.items()))) for it in used})
        if summed := sorted({slots.name(slot) for slot, count in parts.items() if count > 1}):
            self._lines.append(f"several series are added up for {list_names(summed)}; narrow with `where` if unmeant")
        if shared := sorted(
            {slots.name(slot) for slot, n in Counter(it.slot for it in used).items() if n > parts[slot]}
        ):
            self._lines.append(f"read by several collectors, of which one counts at a time: {list_names(shared)}")
        if logical := sorted({placement.name for placement in placed["not a port"]}):
            self._lines.append(f"bundles, subinterfaces and the like, ignored: {list_names(logical)}")
        self._heard.update(parts)

    def _check_refresh(self, samples: Samples, devices: list[str]) -> None:
        period = self._config.period
        last = math.ceil(np.median(samples["position"])) + _TICKS_TRIED if len(samples) else 0
        samples = samples[np.abs(samples["position"] - last + _TICKS_TRIED) < _TICKS_TRIED]
        if samples["counter"].any():
            table, ticks = SeriesTable(period), range(math.floor(samples["position"].min()), last + 1)
            table.close_samples(samples, ticks[: math.ceil(np.ptp(samples["position"])) + 2], len(self._slots))
            for device, sign in list(table.coarse_devices(-math.inf).items())[:_NAMES]:
                self._lines.append(f"{devices[device]!r} {POLLED_TOO_FAST}: {sign}")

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
        return [*lines, *self._coverage()]

    def _coverage(self) -> Iterator[str]:
        slots, given = self._slots, np.full(len(self._slots), np.nan)
        given[list(self._heard)] = 0
        ports = [slots.ports[slot - slots.nodes] for slot in self._heard if slot >= slots.nodes]
        heard, cabled = {it[1:] for it in ports}, slots.ports[: slots.cabled]
        if not ports:
            empty = [slots.name(slot) for slot in np.flatnonzero(np.isnan(slots.to_nodes(given))).tolist()]
            yield f"{slots.nodes - len(empty):,} of {slots.nodes:,} nodes got a value"
            yield from [f"got nothing: {list_names(empty, limit=_NAMES)}"] if empty else []
            return
        silent, routers = [it for it in cabled if it[1:] not in heard], {router for router, _ in heard}
        yield f"{len(cabled) - len(silent):,} of {len(cabled):,} cabled ports got a value"
        if absent := sorted({it.router for it in silent} - routers):
            yield f"routers that got nothing: {list_names(absent, limit=_NAMES)}"
        if lacking := [it.port for it in silent if it.router in routers]:
            yield f"cabled ports that got nothing: {list_names(lacking, limit=_NAMES)}"
        if others := slots.other_ports:
            # One of them may be a silent port of the same router, in a spelling that was not matched.
            names = [
                near_match(":".join(port), (it.port for it in silent if it.router == port[0]))
                for port in others[:_EXAMPLES]
            ]
            yield f"{len(others):,} uncabled ports count toward their router's balance, such as {', '.join(names)}"
        yield from abilities({it.role for it in ports}, slots.topology)
