"""A stream's state is named arrays. These functions nest them, and carry rows over to other nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

State = dict[str, NDArray[Any]]


def nest(prefix: str, state: Mapping[str, NDArray[Any]]) -> State:
    return {f"{prefix}/{name}": array for name, array in state.items()}


def part(prefix: str, state: Mapping[str, NDArray[Any]]) -> State:
    return {name[len(prefix) + 1 :]: array for name, array in state.items() if name.startswith(f"{prefix}/")}


def carry_columns(values: NDArray[np.float64], old: Sequence[str], new: Mapping[str, int]) -> NDArray[np.float64]:
    """Rows laid out for the `old` names, rearranged for the `new` ones. New names are missing."""
    kept = [column for column, name in enumerate(old) if name in new]
    carried = np.full((len(values), len(new)), np.nan)
    carried[:, [new[old[column]] for column in kept]] = values[:, kept]
    return carried
