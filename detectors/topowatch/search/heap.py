"""Keeps the largest keys of a sequence, each with an item, in arrays of fixed size."""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.kernels import inline, kernel
from topowatch.numerics.sieve import places_above

u = np.uint32  # An unsigned index spares numba its check for a negative one.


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
    for place in places_above(scores, sign, least):
        score = factor * scores[place]
        if score > limit:
            if offered < len(keys):
                keys[offered], places[offered] = score, place
            else:
                limit = np.float32(displace(keys, places, offered, np.float64(score), int(place)))
            offered += 1
    return offered
