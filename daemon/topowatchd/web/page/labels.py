"""Puts each node's name where it covers the least."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Spot = tuple[float, float]

MAX_CHARACTERS = 24
DIRECTIONS = np.array([(1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1)])
GAPS = 11 / np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)
# Half a character's width and height, a little over what page.css gives most fonts.
LIT_CHARACTER, QUIET_CHARACTER = (5.0, 8.0), (3.6, 6.5)
POINTS_ON_A_LINE = 16
# A point of a line costs 1.
DOT_COST, CLASH_COST = 12, 100


@dataclass(frozen=True, slots=True)
class Label:
    text: str
    centre: Spot
    lit: bool


def place_labels(
    places: Mapping[str, Spot], lines: Sequence[tuple[Spot, Spot]], lit: Collection[str], size: tuple[int, int]
) -> list[Label]:
    """Lit nodes choose first and always get a label. Others go without if theirs would hide another."""
    ends = np.array(lines).reshape(-1, 2, 2)
    wire = np.linspace(ends[:, 0], ends[:, 1], POINTS_ON_A_LINE).reshape(-1, 2)
    dots = np.array(list(places.values()))
    labels, centres, halves = [], np.empty((0, 2)), np.empty((0, 2))
    for node in sorted(places, key=lambda node: node not in lit):
        text = node if len(node) <= MAX_CHARACTERS else f"{node[:10]}…{node[11 - MAX_CHARACTERS :]}"
        half = np.multiply(LIT_CHARACTER if node in lit else QUIET_CHARACTER, (len(text), 1))
        choices = np.clip(places[node] + DIRECTIONS * (half + GAPS), half, size - half)
        clashes = _within(choices, centres, half + halves)
        costs = _within(choices, wire, half) + DOT_COST * _within(choices, dots, half + 5) + CLASH_COST * clashes
        best = int(costs.argmin())
        if node in lit or not clashes[best]:
            x, y = choices[best].round(1).tolist()
            labels.append(Label(text, (x, y), node in lit))
            centres, halves = np.vstack([centres, choices[best]]), np.vstack([halves, half])
    return labels


def _within(choices: NDArray[np.float64], points: NDArray[np.float64], reach: NDArray[np.float64]) -> NDArray[np.int_]:
    """For each choice, how many of `points` are nearer than `reach` both across and down."""
    counts: NDArray[np.int_] = (np.abs(choices[:, None] - points) < reach).all(axis=2).sum(axis=1)
    return counts
