"""Each port's own recent rates, on a network whose signals are on its links."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from topowatch.baseline.timing import RECENT
from topowatch.graph.cabling import ROLES, Cabling
from topowatch.numerics.arrays import Floats
from topowatch.numerics.saved import Saved, SavedArrays

OUT, IN = range(2)
ERRORS, DISCARDS = range(2)
Readings = Mapping[str, ArrayLike]
"""Arrays by role with a column for each port, and under "directions" with one for each direction."""
_LARGEST = 1e30


class Ports:
    """Mutes do not reach here, since a muted cause must be seen in order to cover its effects."""

    def __init__(self, cabling: Cabling) -> None:
        self.cabling, count = cabling, len(cabling.ports)
        self.rates = np.full((RECENT, 2, count), np.nan, np.float32)
        """A ring as a frame's values are, of `OUT` and `IN`."""
        self.faults = np.full((2, count), np.nan, np.float32)
        """The last tick's `ERRORS` and `DISCARDS`."""
        self.speed = np.full(count, np.nan, np.float32)
        """The last that was given."""

    def arrange(self, readings: Readings) -> tuple[Floats, dict[str, Floats]]:
        """Check what a caller gave. Returns rows of loads by direction, and rows of ports by role."""
        cabling, rows = self.cabling, {}
        for role, values in readings.items():
            if role not in (*ROLES, "directions"):
                raise ValueError(f"unknown role {role!r}; choose from {', '.join(ROLES)}, directions")
            array, width = (
                np.atleast_2d(np.asarray(values, float)),
                len(cabling.ports if role in ROLES else cabling.directions),
            )
            if array.ndim != 2 or array.shape[1] != width:
                raise ValueError(f"{role} has shape {np.shape(values)}; it needs ({width},) or (ticks, {width})")
            rows[role] = np.where(np.abs(array) < _LARGEST, array, np.nan)
        if len({len(array) for array in rows.values()}) != 1 or not rows.keys() & {"out", "in", "directions"}:
            raise ValueError("give out, in or directions, and as many ticks of each role")
        given = rows.pop("directions", None)
        loads = cabling.loads(rows.get("out"), rows.get("in")) if rows.keys() & {"out", "in"} else None
        if given is not None:
            # A direction's own value stands for its ports, in equal shares, where they have none.
            sent = rows.setdefault("out", np.full((len(given), len(cabling.ports)), np.nan))[:, : cabling.cabled]
            shares = np.where(np.isnan(loads) if loads is not None else True, given / cabling.members, np.nan)
            np.copyto(sent, shares[:, cabling.direction[: cabling.cabled]], where=np.isnan(sent))
            loads = given if loads is None else np.where(given == given, given, loads)
        assert loads is not None
        return loads, rows

    def add(self, tick: int, rows: Mapping[str, Floats], row: int) -> None:
        """Take one row of what `arrange` returned."""
        targets = (*self.rates[tick % RECENT], *self.faults)
        for role, target in zip(("out", "in", "errors", "discards"), targets, strict=True):
            target[:] = rows[role][row] if role in rows else np.nan
        if "speed" in rows:
            np.copyto(self.speed, rows["speed"][row], where=rows["speed"][row] > 0)

    def latest(self, tick: int) -> Floats:
        """`OUT` and `IN` just before this tick."""
        rates: Floats = self.rates[(tick - 1) % RECENT]
        return rates

    def recent(self, tick: int, ticks: int = RECENT) -> Floats:
        """The same for the last ticks, oldest first."""
        return self.rates[np.arange(tick - ticks, tick) % RECENT]

    def state(self) -> SavedArrays:
        return {"rates": Saved(self.rates, "port"), "speed": Saved(self.speed, "port")}
