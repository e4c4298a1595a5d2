"""What a topology file says, whatever its format, before anything is merged."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Cable(NamedTuple):
    source: str
    target: str
    source_port: str = ""
    target_port: str = ""
    weight: object = None
    line: int = 0
    """Zero where the format's reader does not tell."""


@dataclass
class Wiring:
    nodes: dict[str, str | None] = field(default_factory=dict)
    """Each node's id and label, in order of first appearance."""
    cables: list[Cable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def connect(self, cable: Cable) -> None:
        self.nodes.setdefault(cable.source)
        self.nodes.setdefault(cable.target)
        self.cables.append(cable)
