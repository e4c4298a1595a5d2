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
    scans: dict[str, str]
    """Each scan's fingerprint, by name."""


class Parts:
    def __init__(
        self, network: Network, settings: Settings, frame: Frame, watches: Sequence[Watch], ledger: Ledger
    ) -> None:
        self._network, self._settings, self._frame = network, settings, frame
        self._watches, self._ledger = watches, ledger

    def _own(self) -> dict[str, SavedArrays]:
        return {"frame": self._frame.state(), "baseline": self._frame.baseline.state()}

    def _fingerprints(self) -> dict[str, str]:
        return {watch.name: carry.fingerprint(self._network, watch.options) for watch in self._watches}

    def export(self) -> dict[str, Array]:
        declared = self._own() | {watch.name: watch.state() for watch in self._watches}
        parts = {prefix: carry.export(arrays) for prefix, arrays in declared.items()} | {
            "alarms": self._ledger.export()
        }
        state = {f"{prefix}.{name}": array for prefix, part in parts.items() for name, array in part.items()}
        manifest = Manifest(VERSION, self._settings, self._fingerprints())
        return state | {"manifest": pack(manifest), "nodes": carry.node_names(self._network)}

    def restore(self, state: Mapping[str, Array]) -> None:
        """Raises ValueError if the state does not fit, or has an array too many or too few."""
        state = migrated(state)
        carry.require({"manifest", "nodes"}, {"manifest", "nodes"} & state.keys())
        manifest = unpack(state["manifest"], Manifest)
        if manifest.version > VERSION:
            raise ValueError(f"the state is of version {manifest.version}; this topowatch reads up to {VERSION}")
        for option, theirs, ours in zip(
            ("baseline", "period", "start"), manifest.settings, self._settings, strict=True
        ):
            if theirs != ours:
                raise ValueError(f"the state was learned with {option} {theirs!r}, not {ours!r}")
        parts = {prefix: _part(state, prefix) for prefix in (*self._own(), "alarms", *manifest.scans)}
        carry.require(["manifest", "nodes", *(f"{prefix}.{name}" for prefix in parts for name in parts[prefix])], state)

        network, fingerprints = self._network, self._fingerprints()
        moved = carry.renumbering(state["nodes"], network)
        kept = [watch for watch in self._watches if watch.name in manifest.scans]
        for prefix, arrays in (self._own() | {watch.name: watch.state() for watch in kept}).items():
            if strict := manifest.scans.get(prefix) == fingerprints.get(prefix):
                carry.require(carry.names_of(arrays), parts[prefix], f"{prefix}.")
            carry.restore(arrays, parts[prefix], network, moved, strict)
        carry.require(self._ledger.export(), parts["alarms"], "alarms.")
        self._ledger.restore(parts["alarms"], moved)
        self._frame.restored()
        for watch in self._watches:
            watch.thresholds.restored()
            # A scan that is new, or has other tests now, starts from nothing.
            if watch not in kept or (watch.thresholds.fresh and manifest.scans[watch.name] != fingerprints[watch.name]):
                watch.start_at(self._frame)


def _part(state: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {name[len(prefix) + 1 :]: array for name, array in state.items() if name.startswith(f"{prefix}.")}
