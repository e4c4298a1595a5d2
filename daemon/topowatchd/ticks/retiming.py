"""Takes errors of measurement out of counters' rates: readings from a cache, and times that are not the readings'.

Both leave the traffic that was counted as it is, and only correct the seconds that it took.
"""

import numpy as np

from topowatch.numerics.arrays import Doubles, Ints
from topowatch.numerics.kernels import exact
from topowatchd.ticks.grid import MEMORY

# For each series.
SEEN, LEVEL, AGE, STILL, OWED, VOTES, PATIENCE, ALONE = range(8)
"""Its last tick; its usual rate, and the seconds behind that; the seconds for which it has stood still, and those of
them that were held back; how sure it is that it has a cache of its own, and for how long it then stands still; and
whether it has stood still while others on its device moved."""
# For each reader.
STALE, TRAIL, PULL, DOUBT, POWER, PEAKS, NOISE, RECENT, OFFSET, ACTIVE = range(1, 11)
"""STALE is the share of its readings that were held back. Errors are in periods. TRAIL is a short sum of the last
ones, and the next five are fading sums: of each error times the trail, of the square of that, of the error's second
and fourth powers, and of what chance gives the second. OFFSET is how far its stamps are taken to be off."""
BEAT, BEATS, MISFIT, ODDS = range(11, 15)
"""The mean interval between fresh readings, and their number; the mean square of the error that is left; and the log
odds that the readings are evenly spaced whatever their stamps say."""

_BUSY = 100.0
"""A counter that usually gains this much does not stand still by chance."""
_LONGEST_CACHE = 90.0
_LEVEL_TICKS, _SURE, _MOST_VOTES = 16, 2, 8
_FADE = 1 - 1 / 256
_LARGEST_ERROR = 0.6
_REVERSES, _STILL_REVERSES, _SIGNIFICANT, _SHARED = -0.2, -0.1, 3.5, 4.0
"""An error of timing is undone by the next readings, where traffic is not. Retiming sets in at the first of these
correlations and ends at the second. It must be so many standard deviations from none, and the error's variance so
many times what the ports' own noise gives."""
_GLARING = 16.0
"""With this many times that variance, half as much significance will do."""
_REPAID = 1 / 16
OFTEN_STALE = 0.1
_FIRST_BEATS, _BEAT_MEMORY = 4, 512
_EVEN, _MOST_ODDS = 5.0, 3.0
"""The log odds from which a stamp is overruled, and the most that earlier readings may add to a reading's own."""
_FEW = 64


@exact
def _settle(own: Doubles, amount: float, seconds: float, frozen: bool, cached: bool, period: float) -> float:
    """The seconds that an amount took, or 0 to hold a reading back as stale. `frozen`: all the device stood still.
    `cached`: it often does."""
    if amount == 0 and (own[STILL] or own[LEVEL] * seconds >= _BUSY):
        first, own[STILL] = not own[STILL], own[STILL] + seconds
        own[ALONE] = (own[ALONE] and not first) or not frozen
        with_device = frozen and (first or (cached and own[STILL] <= _LONGEST_CACHE))
        if with_device or (own[VOTES] >= _SURE and own[STILL] <= own[PATIENCE] + 1.5 * seconds):
            own[OWED] += seconds
            return 0.0
    elif own[ALONE] and 0 < own[STILL] <= max(_LONGEST_CACHE, 2.5 * period) and own[LEVEL] > 0:
        caught_up = amount / own[LEVEL] > np.sqrt(seconds * (seconds + own[STILL]))
        own[VOTES] = min(own[VOTES] + 1, _MOST_VOTES) if caught_up else max(own[VOTES] - 1, 0)
        own[PATIENCE] = own[STILL] if caught_up else own[PATIENCE]
    seconds, own[OWED] = seconds + own[OWED], 0
    own[STILL] *= amount == 0
    return float(seconds)


@exact
def _to_beat(clock: Doubles, error: float, periods: float) -> float:
    """Where the counts are even and the stamps are not, the readings came on a beat, and the stamps are wrong."""
    clock[BEATS] += 1
    nearest = max(round(periods / clock[BEAT]), 1) * clock[BEAT] if clock[BEAT] else periods
    clock[BEAT] += (
        (periods * clock[BEAT] / nearest - clock[BEAT]) / min(clock[BEATS], _BEAT_MEMORY) if clock[BEAT] else periods
    )
    shift = nearest - periods
    odds = (error**2 - (error - shift) ** 2) / (2 * clock[MISFIT] + 1e-8) if clock[BEATS] > _FIRST_BEATS else 0.0
    sure = clock[ODDS] + odds > _EVEN or (clock[ODDS] >= _MOST_ODDS and abs(error - shift) < _LARGEST_ERROR)
    clock[ODDS] = min(max(clock[ODDS] + min(max(odds, -1.0), 1.0), -_MOST_ODDS), _MOST_ODDS)
    shift = shift if sure and abs(shift) < 0.4 * nearest else 0.0
    clock[MISFIT] += (min((error - shift) ** 2, _LARGEST_ERROR**2) - clock[MISFIT]) / min(clock[BEATS], 64)
    return float(shift)


@exact
def _to_offset(clock: Doubles, error: float, noise: float, periods: float) -> float:
    """Where the stamps are even and the readings are not, an error that all ports share is undone by the next ones."""
    clipped, weight = min(max(error, -_LARGEST_ERROR), _LARGEST_ERROR), 1 / (1 - _FADE)
    # A real change soon uses up this room, and then shows in full.
    room = 2 * np.sqrt(clock[PEAKS] / clock[POWER]) if clock[POWER] > 0 else 0.0
    product, clock[TRAIL] = clipped * clock[TRAIL], clock[TRAIL] / 2 + clipped
    clock[PULL], clock[DOUBT] = _FADE * clock[PULL] + product, _FADE**2 * clock[DOUBT] + product**2
    clock[POWER], clock[PEAKS] = _FADE * clock[POWER] + clipped**2, _FADE * clock[PEAKS] + clipped**4
    clock[NOISE] = _FADE * clock[NOISE] + min(noise, _LARGEST_ERROR**2)
    clock[RECENT] += (clipped**2 - clock[RECENT]) / 8
    if clock[ACTIVE]:
        clock[ACTIVE] = clock[PULL] < _STILL_REVERSES * clock[POWER]
    elif clock[POWER] > _SHARED * clock[NOISE]:
        significant = _SIGNIFICANT if clock[POWER] < _GLARING * clock[NOISE] else _SIGNIFICANT / 2
        clock[ACTIVE] = clock[PULL] < min(_REVERSES * clock[POWER], -significant * np.sqrt(clock[DOUBT]))
    if not clock[ACTIVE]:
        clock[OFFSET] = 0
        return 0.0
    gain = max(1 - max(clock[NOISE] / weight, noise / 4) / max(clock[RECENT], clipped**2, 1e-12), 0)
    offset = min(max(clock[OFFSET] * (1 - _REPAID) + gain * error, -room), room)
    correction = max(offset - clock[OFFSET], -_LARGEST_ERROR * periods)
    clock[OFFSET] += correction
    return float(correction)


@exact
def _sort(values: Doubles) -> None:
    """A router's few counters are sorted sooner without branches, in quadratic time."""
    if len(values) > _FEW:
        values.sort()
        return
    for stop in range(1, len(values)):
        carried = values[stop]
        for place in range(stop):
            values[place], carried = min(values[place], carried), max(values[place], carried)
        values[stop] = carried


@exact
def _correction(clock: Doubles, ratios: Doubles, periods: float) -> float:
    """What to add to an interval of so many periods, given each busy counter's rate over its usual one."""
    _sort(ratios)
    count = len(ratios)
    middle = (ratios[count // 2] + ratios[(count - 1) // 2]) / 2
    spread = (ratios[count - 1 - count // 4] - ratios[count // 4]) / (1.35 * middle)
    error, noise = (middle - 1) * periods, 1.5 * (spread * periods) ** 2 / count
    to_beat = _to_beat(clock, error, periods)
    return to_beat + (_to_offset(clock, error - to_beat, noise, periods) if count >= 2 else 0.0)


@exact
def retime(
    amounts: Doubles,
    seconds: Doubles,
    members: Ints,
    starts: Ints,
    state: Doubles,
    clocks: Doubles,
    period: float,
    first_tick: int,
) -> None:
    """Corrects `seconds`, ticks by series. `members[starts[r] : starts[r + 1]]` are the counters of reader r."""
    ratios = np.empty(len(members))
    for row in range(len(amounts)):
        amount, taken, tick = amounts[row], seconds[row], first_tick + row
        for reader in range(len(starts) - 1):
            counters, clock = members[starts[reader] : starts[reader + 1]], clocks[reader]
            heard, busy, moved = 0, 0, False
            for series in counters:
                if taken[series] > 0:
                    if not tick - state[series, SEEN] <= MEMORY:
                        state[series] = 0
                    state[series, SEEN], heard, moved = tick, heard + 1, moved or amount[series] != 0
                    busy += state[series, LEVEL] * taken[series] >= _BUSY
            if not heard:
                continue
            if not tick - clock[SEEN] <= MEMORY:
                clock[:] = 0
            count, held, total = 0, 0, 0.0
            frozen, cached = busy >= 2 and not moved, clock[STALE] > OFTEN_STALE
            for series in counters:
                if taken[series] > 0:
                    own = state[series]
                    taken[series] = _settle(own, amount[series], taken[series], frozen, cached, period)
                    held += taken[series] == 0
                    if amount[series] > 0 and own[LEVEL] * taken[series] >= _BUSY:
                        ratios[count] = amount[series] / (own[LEVEL] * taken[series])
                        count, total = count + 1, total + taken[series]
            clock[SEEN], clock[STALE] = tick, clock[STALE] + (held / max(busy, held, 1) - clock[STALE]) / _LEVEL_TICKS
            periods = total / max(count, 1) / period
            stretch = 1 + _correction(clock, ratios[:count], periods) / periods if count else 1.0
            for series in counters:
                if taken[series] > 0:
                    own, span = state[series], taken[series] * stretch
                    taken[series], own[AGE] = span, min(own[AGE] + span, _LEVEL_TICKS * max(span, period))
                    own[LEVEL] += (amount[series] - own[LEVEL] * span) / own[AGE]
