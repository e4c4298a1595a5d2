"""Keeps the largest keys of a sequence, each with an item, in arrays of fixed size."""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.kernels import inline, kernel

u = np.uint32  # An unsigned index spares numba its check for a negative one.

_CHUNK = 64


@inline
def _sink(keys: Floats, items: Ints, start: int, key: float, item: int) -> None:
    place = start
    while 2 * place + 1 < len(keys):
        child = 2 * place + 1
        child += int(keys[u(min(child + 1, len(keys) - 1))] < keys[u(child)])
        if keys[u(child)] >= key:
            break
        keys[u(place)], items[u(place)] = keys[u(child)], items[u(child)]
        place = child
    keys[u(place)], items[u(place)] = key, item


@inline
def displace(keys: Floats, items: Ints, offered: int, key: float, item: int) -> float:
    """Offer one more to arrays that `offered` earlier ones have filled. Returns the least key that is kept."""
    for place in range((len(keys) - 1) // 2 if offered == len(keys) else 0, -1, -1):
        _sink(keys, items, place, keys[place], items[place])
        if place == 0 and key > keys[0]:
            _sink(keys, items, place, key, item)
    return float(keys[0])


@kernel
def strongest(scores: Floats, sign: float, least: float, keys: Floats, places: Ints) -> int:
    """Keep the highest of `sign * scores` above `least`, with their places. Returns how many were offered."""
    offered, factor, limit = len(keys[:0]), np.float32(sign), np.float32(least)
    for start in range(0, len(scores), _CHUNK):
        # Few scores pass, and counting those of a whole chunk vectorises.
        above = np.int32(1)
        if start + _CHUNK <= len(scores):
            above = np.int32(0)
            for lane in range(_CHUNK):
                above = np.int32(above + np.int32(factor * scores[np.uint64(start + lane)] > limit))
        for place in range(start, min(start + _CHUNK, len(scores)) if above else start):
            score = factor * scores[np.uint64(place)]
            if score > limit:
                if offered < len(keys):
                    keys[offered], places[offered] = score, place
                else:
                    limit = np.float32(displace(keys, places, offered, np.float64(score), place))
                offered += 1
    return offered
