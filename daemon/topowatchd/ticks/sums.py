"""From series to slots: one collector's value for each part, and the sum of the parts."""

import numpy as np

from topowatch.numerics.arrays import Doubles, Ints
from topowatch.numerics.kernels import exact
from topowatchd.ticks.grid import MEMORY

HEARD, STEP = range(2)
"""The last tick at which a series had a sample, and the ticks between its last two."""
MEMBERSHIP_TICKS = 10
"""A series that has been silent this long, and for three of its own steps, no longer counts as a part of its slot."""


@exact
def add_parts(
    amounts: Doubles,
    weights: Doubles,
    slots: Ints,
    parts: Ints,
    factors: Doubles,
    state: Doubles,
    first_tick: int,
    out: Doubles,
) -> None:
    """Series are in order of slot, part and preference. A slot is missing while one of its parts is."""
    count = len(slots)
    for row in range(len(amounts)):
        tick, total, members = first_tick + row, 0.0, 0
        value, member = np.nan, False
        for series in range(count):
            weight, silence = weights[row, series], tick - state[series, HEARD]
            if weight == weight:
                state[series, HEARD], state[series, STEP], silence = tick, silence if silence <= MEMORY else 1, 0
            member |= silence < min(max(MEMBERSHIP_TICKS, 3 * state[series, STEP]), MEMORY)
            if value != value and weight > 0:
                value = factors[series] * (amounts[row, series] / weight)
            ends_slot = series + 1 == count or slots[series + 1] != slots[series]
            if ends_slot or parts[series + 1] != parts[series]:
                if member:
                    total, members = total + value, members + 1
                value, member = np.nan, False
            if ends_slot:
                out[row, slots[series]] = total if members else np.nan
                total, members = 0.0, 0
