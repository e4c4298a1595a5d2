"""State as named arrays, and the one function that carries them over to another topology."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

import numpy as np

from topowatch.graph.network import Network, positions
from topowatch.numerics.arrays import Array, Ints
from topowatch.numerics.packing import unpack
from topowatch.numerics.saved import SavedArrays


def export(arrays: SavedArrays) -> dict[str, Array]:
    state = {name: saved.array.copy() for name, saved in arrays.items()}
    return state | {f"pairs.{saved.pairs}": saved.keys.copy() for saved in arrays.values() if saved.keys is not None}


def names_of(arrays: SavedArrays) -> set[str]:
    """The names that `export` gives."""
    return {*arrays, *(f"pairs.{saved.pairs}" for saved in arrays.values() if saved.keys is not None)}


def renumbering(packed_names: Array, names: list[str]) -> Ints:
    """Where each saved name is among `names`, or -1."""
    if (saved := unpack(packed_names, list[str])) == names:
        return np.arange(len(names))
    index = {name: number for number, name in enumerate(names)}
    return np.array([index.get(name, -1) for name in saved], np.int64)


def fingerprint(network: Network, options: object) -> str:
    """Two scans with the same one have the same arrays."""
    return blake2b(repr((options, network.size)).encode() + network.keys.tobytes(), digest_size=8).hexdigest()


def require(expected: Iterable[str], found: Iterable[str], prefix: str = "") -> None:
    """Raise ValueError, naming them, for arrays that are lacking or unknown."""
    lacking, unknown = set(expected) - set(found), set(found) - set(expected)
    for verb, names in (("lacks", lacking), ("holds unknown arrays:", unknown)):
        if names:
            raise ValueError(f"the state {verb} {', '.join(prefix + name for name in sorted(names))}")


def restore(
    arrays: SavedArrays, state: Mapping[str, Array], network: Network, moves: Mapping[str, Ints], strict: bool
) -> None:
    """Fill the arrays from `state`. `moves` renumbers nodes, ports and routers; new ones stay fresh.

    Unless `strict`, so do whole arrays that other options or another topology have added or reshaped.
    """
    places, moved = dict(moves), moves["node"]
    for name, saved in arrays.items():
        if name not in state:
            continue
        target, source = saved.array, state[name]
        if saved.keys is not None and saved.pairs not in places:
            a, b = (moved[end] for end in np.divmod(state[f"pairs.{saved.pairs}"], len(moved)))
            places[saved.pairs] = np.where((a >= 0) & (b >= 0), positions(saved.keys, network.key(a, b)), -1)
        place, shape = places.get(saved.pairs or saved.per, moved), target.shape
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
