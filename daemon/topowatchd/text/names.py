"""Tells the user about names that match nothing."""

import difflib
from collections.abc import Iterable, Sequence


def near_match(name: str, known: Iterable[str]) -> str:
    """The name in quotes, with the most similar known name if there is one."""
    folded = {candidate.casefold(): candidate for candidate in known}
    wanted = name[:200].casefold()
    if wanted not in folded:
        # The comparison is slow, so on a large graph only names that begin or end alike take part.
        alike = [key for key in folded if len(folded) < 2000 or key[:3] == wanted[:3] or key[-3:] == wanted[-3:]]
        close = difflib.get_close_matches(wanted, alike[:5000], n=1, cutoff=0.66)
        wanted = next(iter(close), "") or next((key for key in alike if wanted.startswith(f"{key}.")), "")
    return f"{name[:200]!r} (did you mean {folded[wanted]!r}?)" if wanted in folded else repr(name[:200])


def list_names(names: Sequence[str], known: Sequence[str] = (), limit: int = 5) -> str:
    """The first few names, each with its near match among `known`."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(near_match(name, known) for name in names[:limit]) + more


class UnknownNames:
    """Counts values that came under names the topology lacks, and remembers the first few names."""

    KEPT = 50

    def __init__(self) -> None:
        self.values = 0
        self.names: dict[str, None] = {}

    def add(self, names: Sequence[str], values_each: int = 1) -> None:
        self.values += len(names) * values_each
        for name in names[: self.KEPT]:
            if len(self.names) < self.KEPT:
                self.names[name[:200]] = None
