"""A monitor's whole state: its parts, each under a prefix, and a manifest that says what they were made for."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from topowatch.alarms.ledger import Ledger
from topowatch.baseline.frame import Frame
from topowatch.budget.shares import Watch
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Array
from topowatch.numerics.packing import pack, unpack
from topowatch.numerics.saved import SavedArrays
from topowatch.state import carry
from topowatch.state.migration import migrated

VERSION = 2
Settings = tuple[str, float, float]
"""The baseline, the period and the start, which a restore cannot change."""


class Manifest(Struct):
    version: int
    settings: Settings
    optional: dict[str, str]
    """The fingerprints of the parts that not every monitor has, by name."""


class Parts:
    def __init__(
        self, network: Network, settings: Settings, frame: Frame, watches: Sequence[Watch], ledger: Ledger
    ) -> None:
        self._network, self._settings, self._frame = network, settings, frame
        self._watches, self._ledger = watches, ledger

    def _own(self) -> dict[str, SavedArrays]:
        return {"frame": self._frame.state(), "baseline": self._frame.baseline.state()}

    def _optional(self) -> dict[str, tuple[SavedArrays, str]]:
        """The parts that a change of config may add or remove, each with its fingerprint."""
        parts = {
            watch.name: (watch.state(), carry.fingerprint(self._network, watch.options)) for watch in self._watches
        }
        return parts | ({"ports": (self._frame.ports.state(), "ports")} if self._frame.ports else {})

    def _names(self) -> dict[str, list[str]]:
        cabling = self._frame.ports and self._frame.ports.cabling
        return {
            "node": [str(node) for node in self._network.nodes],
            "port": list(cabling.ports if cabling else ()),
            "router": list(cabling.routers if cabling else ()),
        }

    def export(self) -> dict[str, Array]:
        optional = self._optional()
        declared = self._own() | {prefix: arrays for prefix, (arrays, _) in optional.items()}
        parts = {prefix: carry.export(arrays) for prefix, arrays in declared.items()}
        parts |= {"alarms": self._ledger.export(), "names": {per: pack(it) for per, it in self._names().items()}}
        state = {f"{prefix}.{name}": array for prefix, part in parts.items() for name, array in part.items()}
        manifest = Manifest(VERSION, self._settings, {prefix: mark for prefix, (_, mark) in optional.items()})
        return state | {"manifest": pack(manifest)}

    def restore(self, state: Mapping[str, Array], moved: bool) -> None:
        """Raises ValueError if the state does not fit, or has an array too many or too few."""
        state = migrated(state)
        manifest, names, optional = self._manifest(state, moved), self._names(), self._optional()
        parts = {prefix: _part(state, prefix) for prefix in (*self._own(), "alarms", "names", *manifest.optional)}
        carry.require(["manifest", *(f"{prefix}.{name}" for prefix in parts for name in parts[prefix])], state)
        carry.require(names, parts["names"], "names.")
        carry.require(self._ledger.export(), parts["alarms"], "alarms.")

        moves = {per: carry.renumbering(parts["names"][per], own) for per, own in names.items()}
        kept = {prefix: arrays for prefix, (arrays, _) in optional.items() if prefix in parts}
        changed = {prefix for prefix, (_, mark) in optional.items() if manifest.optional.get(prefix) != mark}
        for prefix, arrays in (self._own() | kept).items():
            if prefix not in changed:
                carry.require(carry.names_of(arrays), parts[prefix], f"{prefix}.")
            carry.restore(arrays, parts[prefix], self._network, moves, strict=prefix not in changed)
        self._ledger.restore(parts["alarms"], moves["node"])
        self._frame.restored()
        for watch in self._watches:
            watch.thresholds.restored()
            # A scan that is new, or has other tests now, starts from nothing.
            if watch.name not in kept or (watch.name in changed and watch.thresholds.fresh):
                watch.start_at(self._frame)

    def _manifest(self, state: Mapping[str, Array], moved: bool) -> Manifest:
        carry.require({"manifest"}, {"manifest"} & state.keys())
        manifest: Manifest = unpack(state["manifest"], Manifest)
        if manifest.version > VERSION:
            raise ValueError(f"the state is of version {manifest.version}; this topowatch reads up to {VERSION}")
        for option, theirs, ours in zip(
            ("baseline", "period", "start"), manifest.settings, self._settings, strict=True
        ):
            if theirs != ours and not (moved and option == "start"):
                raise ValueError(f"the state was learned with {option} {theirs!r}, not {ours!r}")
        return manifest


def _part(state: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {name[len(prefix) + 1 :]: array for name, array in state.items() if name.startswith(f"{prefix}.")}
