"""Every option of the statistics, declared once for Python and for config files. Imports no kernels."""

from typing import Any

from msgspec import Struct


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    """What all detectors have in common."""

    share: float = 1.0
    """This detector's weight when the false-alarm budget is split."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class PathScan(Options, frozen=True, kw_only=True, tag="path"):
    """Looks for a chain of neighbours that starts to move together."""


class SubgraphScan(Options, frozen=True, kw_only=True, tag="subgraph"):
    """Looks for a change in how nodes depend on each other."""


DetectorOptions = PathScan | SubgraphScan
DEFAULT_DETECTORS = ("path", "subgraph")


class Mute(Struct, frozen=True, kw_only=True):
    """Nodes and links that neither alarm nor train, from row `start` up to row `stop`."""

    nodes: tuple[Any, ...] = ()
    links: tuple[tuple[Any, Any], ...] = ()
    start: int | None = None
    stop: int | None = None


def resolve_detectors(detectors: "tuple[str | DetectorOptions, ...] | list[str | DetectorOptions]") -> list[Options]:
    """Turn names into default options."""
    named = {"path": PathScan, "subgraph": SubgraphScan}
    for detector in detectors:
        if isinstance(detector, str) and detector not in named:
            raise ValueError(f"unknown detector {detector!r}; choose from {', '.join(named)}")
    return [named[detector]() if isinstance(detector, str) else detector for detector in detectors]
