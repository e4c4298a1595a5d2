"""Steps and flows that can be put into any signal on nodes, sized by its own level and noise."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from topowatch.numerics.arrays import Floats
from topowatch.numerics.gaps import median_of
from topowatchd.simulation.incidents import is_placed_by
from topowatchd.stream.alarm_record import AlarmRecord

_STEP_NOISES, _FLOW_NOISES = 10, 2


@dataclass(frozen=True, slots=True)
class Disturbance:
    """A step doubles a node, or raises it by ten times its noise if that is more. A flow is one fluctuation, of
    twice each node's noise, along a path."""

    kind: Literal["step", "flow"]
    at: tuple[str, ...]

    def apply(self, values: Floats, before: Floats, rng: np.random.Generator) -> Floats:
        """Both are rows with a column for each of its nodes."""
        noise = 1.05 * median_of(np.abs(np.diff(before, axis=0)))
        if self.kind == "step":
            return values + np.fmax(np.abs(median_of(before)), _STEP_NOISES * noise)
        return values + _FLOW_NOISES * noise * rng.standard_normal((len(values), 1))

    def is_found_by(self, alarm: AlarmRecord) -> bool:
        return is_placed_by(self.at, alarm.nodes) and (self.kind == "flow" or alarm.kind == "surge")
