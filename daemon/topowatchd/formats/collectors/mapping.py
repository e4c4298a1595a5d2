"""Maps a collector's series to the nodes or ports of a topology."""

import hashlib
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from topowatch.graph.cabling import Role
from topowatch.numerics.arrays import Ints
from topowatchd.config.stream import StreamConfig
from topowatchd.formats import vocabulary
from topowatchd.formats.collectors.formats import Decoder, Series
from topowatchd.formats.collectors.points import Points
from topowatchd.formats.collectors.template import Template
from topowatchd.formats.records import UNREADABLE, BadRecord, Rejection, unreadable
from topowatchd.formats.samples import IDENTITY, SAMPLE, Samples, identity
from topowatchd.text.names import UnknownNames
from topowatchd.topology.slots import Slots

_UNUSED = bytes(IDENTITY.itemsize)
_MOST_CACHED_BYTES = 256 << 20
Tags = dict[str, str]


class Placement(NamedTuple):
    """Where a series belongs."""

    outcome: Literal["used", "filtered", "no role", "not a port", "nameless", "unknown"]
    name: str = ""
    slot: int = -1
    device: str = ""
    role: Role | None = None
    respelled: bool = False
    part: Tags = {}  # noqa: RUF012
    """The tags by which it differs from the other series that are added up in its slot."""


class _Nameless(BadRecord):
    """A port without a name is nothing unusual, unless no port has one: then the config asks for the wrong tag."""


class Mapping:
    """Applies a stream's `where`, `node`, `device`, `interface` and `rename`."""

    def __init__(self, config: StreamConfig, decoder: Decoder, slots: Slots, unknown: UnknownNames) -> None:
        if bare := [node for node, circuit in slots.topology.circuits.items() if not circuit.interfaces]:
            raise ValueError(f"{config.topology} names no interface for {bare[0]}, so its counter cannot be found")
        self.decoder, self.slots = decoder, slots
        if slots.topology.circuits and config.kind != "gauge":
            slots.unit = decoder.selection.unit
        self.devices: dict[str, int] = {}
        """Whose clock stamps each series, numbered as they appear."""
        self.most_devices = 2 * (slots.nodes + slots.cabled) + 16
        self._config, self._unknown = config, unknown
        self._rename = {str(old): str(new) for old, new in config.rename.items()}
        self._clear_cache()

    def _clear_cache(self) -> None:
        self._identities: dict[Series, bytes] = {}
        self._trouble: dict[Series, str | BadRecord] = {}
        self._cached_bytes = 0

    def tags(self, series: Series) -> Tags:
        try:
            return self.decoder.tags(series)
        except UNREADABLE as error:
            raise unreadable(error) from None

    def place(self, series: Series, tags: Tags) -> Placement:
        """Raises BadRecord if the tags lack one that the name needs."""
        config = self._config
        if any(tags.get(tag) != wanted for tag, wanted in config.where.items()):
            return Placement("filtered")
        try:
            return self._on_node(config.node, tags) if config.node else self._on_port(series[1], tags)
        except KeyError as error:
            raise BadRecord("missing_tag", _lacking(str(error), tags)) from None

    def _fill(self, template: Template, tags: Tags) -> str:
        return self._rename.get(text := template.fill(tags), text)

    def _on_node(self, template: Template, tags: Tags) -> Placement:
        text = self._fill(template, tags)
        if (slot := self.slots.node(text)) < 0:
            return Placement("unknown", text)
        name = self.slots.name(slot)
        device = name if len(template.tags) == 1 else tags[template.tags[0]]
        part = {
            tag: name if value == text else value
            for tag, value in tags.items()
            if tag in template.tags or not vocabulary.names_a_collector(tag, tags)
        }
        device = self._fill(self._config.device, tags) if self._config.device else device
        return Placement("used", name, slot, device, None, name != text, part)

    def _on_port(self, metric: str, tags: Tags) -> Placement:
        if not (roles := self.decoder.selection.roles(metric, tags)):
            return Placement("no role")
        device, source = self._device(tags)
        if (router := self.slots.hosts.find(device)) is None:
            return Placement("unknown", device)
        interface = self._interface(router, {tag: value for tag, value in tags.items() if tag != source})
        if not interface:
            wanted = repr(self._config.interface.tags[0]) if self._config.interface else "that names an interface"
            return Placement("nameless", _lacking(wanted, tags))
        if (slot := self.slots.port(router, interface, roles[0])) < 0:
            return Placement("not a port", f"{router}:{interface}")
        name = self.slots.name(slot)
        part = {tag: value for tag, value in tags.items() if vocabulary.names_a_part(tag)}
        return Placement("used", name, slot, router, roles[0], name != f"{router}:{interface}", part)

    def _device(self, tags: Tags) -> tuple[str, str]:
        """Its name, and the tag that was found to hold it."""
        if self._config.device:
            return self._fill(self._config.device, tags), ""
        candidates = [
            tag for tag in vocabulary.DEVICE_TAGS if tag in tags and not vocabulary.names_a_collector(tag, tags)
        ]
        names = [(self._rename.get(tags[tag], tags[tag]), tag) for tag in candidates]
        if not names:
            raise BadRecord("missing_tag", _lacking("that names a device", tags))
        return next((found for found in names if self.slots.hosts.find(found[0])), names[0])

    def _interface(self, router: str, tags: Tags) -> str:
        """Empty for a port without a name. Collectors leave an empty tag out."""
        template = self._config.interface
        if template:
            return self._fill(template, tags) if all(tag in tags for tag in template.tags) else ""
        names = [self._rename.get(tags[tag], tags[tag]) for tag in vocabulary.INTERFACE_TAGS if tags.get(tag)]
        return next((name for name in names if self.slots.is_cabled(router, name)), names[0] if names else "")

    def samples(self, points: Points, period: float) -> tuple[Samples, NDArray[np.intp], list[Rejection]]:
        """The points that belong to this stream, the index of each, and the records that could not be placed."""
        identities = self.identities(points.series)
        used = np.flatnonzero(identities["series"])
        samples = np.empty(len(used), SAMPLE)
        for column in IDENTITY.names or ():
            samples[column] = identities[column][used]
        samples["time"], samples["value"], samples["rest"] = points.times[used], points.values[used], points.rests[used]
        samples["position"] = samples["time"] / period
        refused = {}
        for index, trouble in self.troubles(points.series, identities):
            refused[points.records[index].offset] = trouble.of(points.records[index])
        return samples, used, list(refused.values())

    def troubles(
        self, series: list[Series], identities: Samples, counts: Ints | None = None
    ) -> list[tuple[int, BadRecord]]:
        """Why some could not be placed, by index. Those under unknown names are counted, each `counts` times."""
        refused = []
        for index in np.flatnonzero(identities["series"] == 0).tolist() if self._trouble else ():
            trouble = self._trouble.get(series[index])
            if isinstance(trouble, str):
                self._unknown.add([trouble], 1 if counts is None else int(counts[index]))
            elif trouble and not (isinstance(trouble, _Nameless) and self.devices):
                refused.append((index, trouble))
        return refused

    def identities(self, series: list[Series]) -> Samples:
        """`series` is 0 in those that do not belong to this stream."""
        if self._cached_bytes > _MOST_CACHED_BYTES:
            self._clear_cache()
        known = self._identities.get
        return np.frombuffer(b"".join([known(key) or self._learn(key) for key in series]), IDENTITY)

    def _learn(self, series: Series) -> bytes:
        found = _UNUSED
        try:
            placed = self.place(series, tags := self.tags(series))
        except BadRecord as refused:
            self._trouble[series] = BadRecord(refused.reason, refused.detail)  # without the traceback's frames
        else:
            if placed.outcome == "nameless":
                self._trouble[series] = _Nameless("missing_tag", placed.name)
            elif placed.outcome == "unknown":
                self._trouble[series] = placed.name
            elif placed.outcome == "used":
                found = self._identity(series, tags, placed)
        self._identities[series] = found
        self._cached_bytes += len(series[0]) + len(series[2]) + 400
        return found

    def _identity(self, series: Series, tags: Tags, placed: Placement) -> bytes:
        collector = {tag: value for tag, value in tags.items() if vocabulary.names_a_collector(tag, tags)}
        measurement = "" if self.slots.topology.circuits else series[0]
        return identity(
            series=_digest(placed.name, series[:2], sorted(tags.items())),
            slot=placed.slot,
            device=self.device(placed.device),
            part=_digest(measurement, sorted(placed.part.items())),
            reader=_digest(placed.device, sorted(collector.items())),
            respelled=placed.respelled,
            counter=self.is_counter(series, placed),
            factor=vocabulary.speed_factor(series[1]) if placed.role == "speed" else 1.0,
        )

    def is_counter(self, series: Series, placed: Placement) -> bool:
        return placed.role != "speed" and self.decoder.is_counter(series, self._config.kind)

    def device(self, name: str) -> int:
        if name not in self.devices and len(self.devices) == self.most_devices:
            return self.most_devices - 1
        return self.devices.setdefault(name, len(self.devices))


def _lacking(wanted: str, tags: Tags) -> str:
    return f"no tag {wanted}; its tags are {', '.join(map(repr, tags))}"


def _digest(*parts: object) -> int:
    """The same in every process."""
    return int.from_bytes(hashlib.blake2b(msgspec.json.encode(parts), digest_size=8).digest())
