"""State as named arrays, and the one function that carries them over to another topology."""

from collections.abc import Mapping

import numpy as np

from topowatch.graph.network import Network, positions
from topowatch.numerics.arrays import Array, Ints
from topowatch.numerics.packing import pack, unpack
from topowatch.numerics.saved import SavedArrays


def export(slots: SavedArrays, network: Network) -> dict[str, Array]:
    state = {name: slot.array.copy() for name, slot in slots.items()}
    state |= {f"pairs.{slot.pairs}": slot.keys.copy() for slot in slots.values() if slot.keys is not None}
    return state | {"nodes": pack([str(node) for node in network.nodes])}


def renumbering(state: Mapping[str, Array], network: Network) -> Ints:
    """Each saved node's number in `network`, matched by its text, or -1."""
    saved = unpack(state["nodes"], list[str])
    names = [str(node) for node in network.nodes]
    if saved == names:
        return np.arange(network.size)
    index = {name: number for number, name in enumerate(names)}
    return np.array([index.get(name, -1) for name in saved])


def restore(slots: SavedArrays, state: Mapping[str, Array], network: Network, moved: Ints) -> None:
    """Fill the slots from `state`. Nodes, pairs and whole arrays that it lacks stay fresh and warm up anew."""
    places = {"": moved}
    for name, slot in slots.items():
        if name not in state:
            continue
        saved = state[name]
        if slot.per == "stream":
            if saved.shape == slot.array.shape:
                slot.array[...] = saved
            continue
        if slot.keys is not None and slot.pairs not in places:
            a, b = (moved[end] for end in np.divmod(state[f"pairs.{slot.pairs}"], len(moved)))
            places[slot.pairs] = np.where((a >= 0) & (b >= 0), positions(slot.keys, network.key(a, b)), -1)
        place = places[slot.pairs]
        target, source = np.moveaxis(slot.array, slot.axis, -1), np.moveaxis(saved, slot.axis, -1)
        if target.shape[:-1] != source.shape[:-1]:
            continue
        if np.array_equal(place, np.arange(target.shape[-1])):
            target[...] = source
        else:
            target[..., place[place >= 0]] = source[..., place >= 0]
