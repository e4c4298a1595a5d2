"""How an owner of arrays declares them as state, so that they can be saved and carried to another topology."""

from typing import Literal, NamedTuple

from topowatch.numerics.arrays import Array, Ints


class Saved(NamedTuple):
    """A live array, changed in place by its owner, and what one of its axes runs over."""

    array: Array
    per: Literal["stream", "node", "pair", "port", "router"] = "stream"
    axis: int = -1
    pairs: str = ""
    """For `pair`: the name under which the sorted keys of the pairs are saved."""
    keys: Ints | None = None


SavedArrays = dict[str, Saved]


def prefixed(prefix: str, slots: SavedArrays) -> SavedArrays:
    return {f"{prefix}.{name}": slot for name, slot in slots.items()}
