"""Picks, from all the cables that an inventory lists, those that carry traffic."""

import re
from collections import Counter
from collections.abc import Sequence

from topowatchd.text.files import heading
from topowatchd.topology.wiring import Cable, Wiring

PASS_THROUGH = (
    "this cable ends on a patch panel or a circuit, and the file does not say where that leads; "
    "export NetBox's interface connections, or /api/dcim/interfaces/?connected=true, which are traced from end to end"
)
_NOT_LAID = re.compile("planned|proposed|future|staged|underconstruction|decommissioned|retired|removed")
_NO_TRAFFIC = re.compile("(dcim)?(power(port|outlet|feed)?|console(port|serverport)?)")
_PASSES_THROUGH = re.compile("(dcim)?(front|rear)port|(circuits)?circuittermination")


class Inventory:
    def __init__(self) -> None:
        self._wiring, self._left_out = Wiring(), Counter[str]()

    def add_node(self, name: str, label: str | None = None) -> None:
        self._wiring.nodes.setdefault(name, label)

    def add(self, cable: Cable, status: str = "", kinds: Sequence[str] = ()) -> bool:
        """`kinds` are those of the cable and its ends. False if it is only a stretch of a longer way."""
        kinds = [heading(kind) for kind in kinds if kind]
        if status and _NOT_LAID.fullmatch(heading(status)):
            self._left_out[f"{status.lower()} cables"] += 1
        elif any(map(_NO_TRAFFIC.fullmatch, kinds)):
            self._left_out["power and console cables"] += 1
        elif any(map(_PASSES_THROUGH.fullmatch, kinds)):
            return False
        else:
            self._wiring.connect(cable)
        return True

    def wiring(self) -> Wiring:
        self._wiring.notes += [f"{what} left out: {count:,}" for what, count in self._left_out.items()]
        return self._wiring
