"""A stream's state is named arrays. These functions nest them."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

State = dict[str, NDArray[Any]]


def nest(prefix: str, state: Mapping[str, NDArray[Any]]) -> State:
    return {f"{prefix}/{name}": array for name, array in state.items()}


def part(prefix: str, state: Mapping[str, NDArray[Any]]) -> State:
    return {name[len(prefix) + 1 :]: array for name, array in state.items() if name.startswith(f"{prefix}/")}
