"""How a user states a filter, and a suspected change to the graph. Imports no kernels."""

from collections.abc import Sequence
from math import inf
from numbers import Real
from typing import Any, Literal, get_args

from msgspec import Struct

from topowatch.subgraph.limits import MOST_TAPS

ShiftName = Literal["laplacian", "normalised-laplacian", "adjacency"]
SuspectTest = Literal["neyman-pearson", "locally-most-powerful"]


def check_taps(taps: Sequence[float] | None) -> None:
    if taps is not None and not (len(taps) <= MOST_TAPS and any(taps) and all(abs(tap) < 1e30 for tap in taps)):
        raise ValueError(f"taps must be 1 to {MOST_TAPS} finite numbers that are not all 0, not {list(taps)}")


def check_links(key: str, links: Sequence[Sequence[Any]], lengths: tuple[int, ...]) -> None:
    for link in links:
        if isinstance(link, str) or not isinstance(link, Sequence) or len(link) not in lengths:
            shapes = " or ".join(("[a, b]", "[a, b, weight]")[length - 2] for length in lengths)
            raise ValueError(f"each link in `{key}` must be {shapes}, not {link!r}")
        if len(link) == 3 and (
            isinstance(link[2], bool) or not (isinstance(link[2], Real) and 0 < float(link[2]) < inf)
        ):
            raise ValueError(f"a weight in `{key}` must be a positive number, not {link[2]!r}")


def check_choice(key: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise ValueError(f"unknown {key} {value!r}; choose from {', '.join(get_args(choices))}")


class Suspect(Struct, frozen=True, forbid_unknown_fields=True):
    """A named change to the graph. A link is (a, b) or, with its new weight, (a, b, weight)."""

    name: str
    added: tuple[tuple[Any, ...], ...] = ()
    removed: tuple[tuple[Any, ...], ...] = ()
    reweighted: tuple[tuple[Any, ...], ...] = ()
    taps: tuple[float, ...] | None = None
    """The filter's taps after the change, if they change too."""
    test: SuspectTest = "neyman-pearson"
    """Equation (5), or equation (8) for a change that may be much smaller than stated."""

    def __post_init__(self) -> None:
        check_links("added", self.added, (2, 3))
        check_links("removed", self.removed, (2,))
        check_links("reweighted", self.reweighted, (3,))
        check_taps(self.taps)
        check_choice("test", self.test, SuspectTest)
        if not self.name or not (self.added or self.removed or self.reweighted):
            raise ValueError("a suspect needs a name, and links that are `added`, `removed` or `reweighted`")
