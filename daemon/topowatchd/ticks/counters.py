"""The increase of a counter from one sample to the next, through wraps and resets."""

import numpy as np
from numpy.typing import NDArray

_PLAUSIBLE_SURGE = 10.0
"""A fall is a wrap only if the rate this implies is at most so many times the rate before it."""


def increases(
    whole: NDArray[np.uint64], rest: NDArray[np.float64], seconds: NDArray[np.float64], known_rates: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each sample's increase over the one before it, NaN after a reset; and the rate, were every fall a wrap.

    A counter's value is `whole + rest`, and samples run along the first axis. `seconds` is the time since the
    sample before, NaN where there is none; there the rate is taken from `known_rates`.
    """
    whole_before, rest_before = np.roll(whole, 1, axis=0), np.roll(rest, 1, axis=0)
    fell = (whole < whole_before) | ((whole == whole_before) & (rest < rest_before))
    steps = whole - whole_before  # modulo 2**64, and exact
    steps[fell & (whole_before < 1 << 32)] &= np.uint64(0xFFFF_FFFF)
    increase = steps + (rest - rest_before)
    rates = np.where(np.isnan(seconds), known_rates, increase / seconds)
    rates[(steps >= 1 << 63) & ~np.isnan(seconds)] = (
        np.nan
    )  # a reset beyond doubt, which must not make the next fall look plausible
    wrapped = (increase > 0) & (rates <= _PLAUSIBLE_SURGE * np.roll(rates, 1, axis=0))
    return np.where((fell & ~wrapped) | np.isnan(seconds), np.nan, increase), rates
