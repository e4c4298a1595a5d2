"""Which windows can be had, and how often each is looked at. Imports no kernels."""

from collections.abc import Sequence

COARSER = 4
"""Blocks of one ring in a block of the next."""
DEPTH = 16
"""The most blocks in a window."""
LONGEST_WINDOW = 2048
LARGE = 2000
"""Nodes. A larger graph is looked at, and learned from, less often."""


def block_for(window: int, block: int) -> int:
    """The ticks in a block of the finest ring that holds this window."""
    while window > DEPTH * block:
        block *= COARSER
    return block


def stride_for(window: int, block: int, size: int) -> int:
    """Ticks between looks: a block, or two for a window of more than eight; more on a large graph.

    There looks are most of the work, and those that mostly overlap add little but their Bonferroni price.
    """
    ticks = block_for(window, block)
    stride = ticks * (1 if window <= ticks * DEPTH // 2 else 2)
    least = 0 if size <= LARGE else window / 4 if block < 32 else max(window / 2, 64)
    while stride < least:
        stride *= 2
    return stride


def check_windows(windows: Sequence[int], block: int) -> None:
    if not windows or len(set(windows)) < len(windows):
        raise ValueError("windows must list at least one length, and each only once")
    for window in windows:
        if not max(block, 16) <= window <= LONGEST_WINDOW:
            raise ValueError(f"a window must be from {max(block, 16)} to {LONGEST_WINDOW} ticks, not {window}")
        if window % block_for(window, block):
            raise ValueError(f"a window of about {window} ticks must be a multiple of {block_for(window, block)}")


def check_least_change(least_change: float) -> None:
    if not 0 <= least_change < 2:
        raise ValueError(f"least_change is a difference of correlations, from 0 up to 2, not {least_change!r}")
