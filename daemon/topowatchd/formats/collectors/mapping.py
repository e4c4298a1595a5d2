"""Maps a collector's series to the nodes or interfaces of a topology."""

import hashlib
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from topowatchd.config.stream import StreamConfig
from topowatchd.formats.collectors.formats import Series
from topowatchd.formats.collectors.points import DECODERS, Points
from topowatchd.formats.records import UNREADABLE, BadRecord, Rejection, unreadable
from topowatchd.text.names import UnknownNames
from topowatchd.topology.model import Topology
from topowatchd.topology.slots import Slots

SAMPLE = np.dtype(
    [
        ("series", "<u8"),  # a hash of the tags, so the same in every process
        ("slot", "<i4"),
        ("device", "<i4"),
        ("counter", "<i8"),
        ("position", "<f8"),  # the time, in periods
        ("time", "<f8"),
        ("whole", "<u8"),
        ("rest", "<f8"),
    ]
)
_UNUSED = bytes(24)
_IDENTITY = np.dtype(SAMPLE.descr[:4])
_MOST_CACHED_BYTES = 256 << 20


class Placement(NamedTuple):
    """Where a series belongs."""

    outcome: Literal["used", "filtered", "not a link", "unknown"]
    name: str = ""
    device: str = ""
    identity: int = 0


class Mapping:
    """Applies a stream's `where`, `node`, `device`, `interface` and `rename`."""

    def __init__(self, config: StreamConfig, topology: Topology, unknown: UnknownNames) -> None:
        if topology.circuits and not all(circuit.interfaces for circuit in topology.circuits.values()):
            bare = next(node for node, circuit in topology.circuits.items() if not circuit.interfaces)
            raise ValueError(f"{config.topology} names no interface for {bare}, so its counter cannot be found")
        self.decoder = DECODERS[config.format](config.metric, config.measurement)
        self.slots = Slots(topology)
        self.devices: dict[str, int] = {}
        """Whose clock stamps each series, numbered as they appear."""
        self.most_devices = 2 * len(self.slots) + 16
        self._config, self._unknown = config, unknown
        self._rename = {str(old): str(new) for old, new in config.rename.items()}
        self._routers = {circuit.sender for circuit in topology.circuits.values()}
        self._clear_cache()

    def _clear_cache(self) -> None:
        self._identities: dict[Series, bytes] = {}
        self._trouble: dict[Series, str | BadRecord] = {}
        self._cached_bytes = 0

    def place(self, series: Series) -> Placement:
        """Raises BadRecord if the tags are unreadable, or lack one that the name needs."""
        config = self._config
        try:
            tags = self.decoder.tags(series)
        except UNREADABLE as error:
            raise unreadable(error) from None
        if any(tags.get(tag) != wanted for tag, wanted in config.where.items()):
            return Placement("filtered")
        try:
            node, device, interface = (
                self._rename.get(text := template.fill(tags), text) if template else ""
                for template in (config.node, config.device, config.interface)
            )
        except KeyError as error:
            raise BadRecord("missing_tag", f"no tag {error}; its tags are {', '.join(map(repr, tags))}") from None
        name = node if config.node else f"{device}:{interface}"
        if name not in self.slots.index:
            # Routers have many interfaces that lead to no other router.
            return Placement("not a link", name) if device in self._routers else Placement("unknown", node or device)
        if config.node and not config.device:
            device = name if len(config.node.tags) == 1 else tags[config.node.tags[0]]
        digest = hashlib.blake2b(msgspec.json.encode([name, series[:2], sorted(tags.items())]), digest_size=8)
        return Placement("used", name, device, int.from_bytes(digest.digest()))

    def samples(self, points: Points, period: float) -> tuple[NDArray[np.void], NDArray[np.intp], list[Rejection]]:
        """The points that belong to this stream, the index of each, and the records that could not be placed."""
        if self._cached_bytes > _MOST_CACHED_BYTES:
            self._clear_cache()
        known = self._identities.get
        identities = np.frombuffer(b"".join([known(key) or self._learn(key) for key in points.series]), _IDENTITY)
        used = np.flatnonzero(identities["series"])
        samples = np.empty(len(used), SAMPLE)
        for column in _IDENTITY.names or ():
            samples[column] = identities[column][used]
        samples["time"], samples["whole"], samples["rest"] = points.times[used], points.whole[used], points.rest[used]
        samples["position"] = samples["time"] / period
        refused = {}
        if self._trouble and len(used) < len(identities):
            strangers = []
            for index in np.flatnonzero(identities["series"] == 0).tolist():
                trouble = self._trouble.get(points.series[index])
                if isinstance(trouble, BadRecord):
                    refused[points.records[index].offset] = trouble.of(points.records[index])
                elif trouble is not None:
                    strangers.append(trouble)
            self._unknown.add(strangers)
        return samples, used, list(refused.values())

    def _learn(self, series: Series) -> bytes:
        identity = _UNUSED
        try:
            placed = self.place(series)
        except BadRecord as refused:
            self._trouble[series] = BadRecord(refused.reason, refused.detail)  # without the traceback's frames
        else:
            if placed.outcome == "unknown":
                self._trouble[series] = placed.name
            elif placed.outcome == "used":
                counter = self.decoder.is_counter(series, self._config.kind)
                columns = (placed.identity or 1, self.slots.index[placed.name], self.device(placed.device), counter)
                identity = np.array(columns, _IDENTITY).tobytes()
        self._identities[series] = identity
        self._cached_bytes += len(series[0]) + len(series[2]) + 400
        return identity

    def device(self, name: str) -> int:
        if name not in self.devices and len(self.devices) == self.most_devices:
            return self.most_devices - 1
        return self.devices.setdefault(name, len(self.devices))
