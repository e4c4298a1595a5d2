"""The grid of ticks. Tick k is at k periods after the epoch; a position is a time measured in periods."""

from math import floor

UNDECIDED = 0.1
"""This close to halfway between two ticks, a sample goes the same way as the one before it."""
REACH = 0.5 + UNDECIDED
"""A tick's samples lie within this many periods of it."""
MEMORY = 64
"""Ticks. A counter that has been silent for longer starts anew."""


def tick_of(position: float, last_position: float, last_tick: float) -> int:
    """The nearest tick, given where the series' last sample was and went.

    Plain rounding would give a device that reports halfway between ticks, with a little jitter, two samples in one
    tick and none in the next.
    """
    below = floor(position)
    halfway = abs(position - below - 0.5) < UNDECIDED and abs(position - last_position) < 5
    if halfway and abs(last_position - floor(last_position) - 0.5) < 0.25:
        return below + (last_tick > last_position)
    return below + (position - below >= 0.5)
