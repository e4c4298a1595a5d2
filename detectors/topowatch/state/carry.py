"""State as named arrays, and the one function that carries them over to another topology."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

import numpy as np

from topowatch.graph.network import Network, positions
from topowatch.numerics.arrays import Array, Ints
from topowatch.numerics.packing import pack, unpack
from topowatch.numerics.saved import SavedArrays


def export(arrays: SavedArrays) -> dict[str, Array]:
    state = {name: saved.array.copy() for name, saved in arrays.items()}
    return state | {f"pairs.{saved.pairs}": saved.keys.copy() for saved in arrays.values() if saved.keys is not None}


def names_of(arrays: SavedArrays) -> set[str]:
    """The names that `export` gives."""
    return {*arrays, *(f"pairs.{saved.pairs}" for saved in arrays.values() if saved.keys is not None)}


def node_names(network: Network) -> Array:
    return pack([str(node) for node in network.nodes])


def renumbering(packed_names: Array, network: Network) -> Ints:
    """Each saved node's number in `network`, matched by its text, or -1."""
    saved, names = unpack(packed_names, list[str]), [str(node) for node in network.nodes]
    if saved == names:
        return np.arange(network.size)
    index = {name: number for number, name in enumerate(names)}
    return np.array([index.get(name, -1) for name in saved])


def fingerprint(network: Network, options: object) -> str:
    """Two scans with the same one have the same arrays."""
    return blake2b(repr((options, network.size)).encode() + network.keys.tobytes(), digest_size=8).hexdigest()


def require(expected: Iterable[str], found: Iterable[str], prefix: str = "") -> None:
    """Raise ValueError, naming them, for arrays that are lacking or unknown."""
    lacking, unknown = set(expected) - set(found), set(found) - set(expected)
    for verb, names in (("lacks", lacking), ("holds unknown arrays:", unknown)):
        if names:
            raise ValueError(f"the state {verb} {', '.join(prefix + name for name in sorted(names))}")


def restore(arrays: SavedArrays, state: Mapping[str, Array], network: Network, moved: Ints, strict: bool) -> None:
    """Fill the arrays from `state`. New nodes and pairs stay fresh, and warm up by themselves.

    Unless `strict`, so do whole arrays that other options or another topology have added or reshaped.
    """
    places = {"": moved}
    for name, saved in arrays.items():
        if name not in state:
            continue
        target, source = saved.array, state[name]
        if saved.keys is not None and saved.pairs not in places:
            a, b = (moved[end] for end in np.divmod(state[f"pairs.{saved.pairs}"], len(moved)))
            places[saved.pairs] = np.where((a >= 0) & (b >= 0), positions(saved.keys, network.key(a, b)), -1)
        place, shape = places[saved.pairs], target.shape
        if saved.per != "stream" and source.ndim == target.ndim:
            target, source = np.moveaxis(target, saved.axis, -1), np.moveaxis(source, saved.axis, -1)
            shape = (*target.shape[:-1], len(place))
        if source.shape != shape:
            if strict:
                raise ValueError(f"the state's {name} has shape {state[name].shape}, which does not fit")
        elif saved.per == "stream" or np.array_equal(place, np.arange(target.shape[-1])):
            target[...] = source
        else:
            target[..., place[place >= 0]] = source[..., place >= 0]
