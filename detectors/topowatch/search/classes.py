"""The class of paths that a test searches, and the Bonferroni price of each."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints
from topowatch.search.tails import Tail


class Best(NamedTuple):
    """The best path of a class, as rows of two node numbers in path order. No rows if none stands out at all."""

    evidence: float
    hops: Ints
    capped: bool

    @property
    def nodes(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self.hops.ravel().tolist()))

    @property
    def links(self) -> tuple[tuple[int, int], ...]:
        return tuple((a, b) for a, b in self.hops.tolist())

    @property
    def caveat(self) -> str:
        """The end of an alarm's detail."""
        return "; the search reached its work cap, so a stronger path may exist" if self.capped else ""


class Stretch(NamedTuple):
    """The links `start:stop` of some path, which form a member of the class at this price."""

    start: int
    stop: int
    price: float


def hops_of(path: Ints) -> Ints:
    return np.column_stack([path[:-1], path[1:]])


class PathClass(ABC):
    """Evidence is a path's minus log p-value less its price, and exp(-price) adds up to at most 1 over the class."""

    network: Network
    longest: int
    """The most nodes in a member."""
    capped = False
    """Whether the last search reached its work cap."""

    @abstractmethod
    def evidence(self, scores: Floats, sign: float, tail: Tail) -> float:
        """The highest evidence for `sign * scores`. Links whose score is NaN are left out; NaN if all are."""

    @abstractmethod
    def _last_hops(self, scores: Floats) -> Ints:
        """The path behind the last `evidence`."""

    def best(self, scores: Floats, sign: float, tail: Tail) -> Best:
        return Best(self.evidence(scores, sign, tail), self._last_hops(scores), self.capped)

    @abstractmethod
    def log_size(self) -> float:
        """The log of the number of members, or of an upper bound on it."""

    @abstractmethod
    def stretches(self, path: Ints) -> list[Stretch]:
        """The members that lie along a path from `sample`."""

    @abstractmethod
    def sample(self, nodes: int, count: int, rng: np.random.Generator) -> Ints:
        """Random paths of this many nodes on which the class can see an incident, as rows. Fewer if they are rare."""
