"""Which metrics a stream takes, and in which roles."""

from collections.abc import Mapping

from topowatch.graph.cabling import Role
from topowatch.wording import OCTETS
from topowatchd.formats.vocabulary import is_of_a_port, plain_path, roles_of

_MOST_REMEMBERED = 100_000
Spellings = Mapping[Role | None, tuple[str, ...]]
"""A metric's names for each role. The role None is a stream's one signal."""


class Selection(dict[str, bool]):
    """Maps a metric's name to whether it is wanted. Without `spellings`, the usual names of interface counters are."""

    def __init__(self, spellings: Spellings, measurement: str | None = None) -> None:
        self.measurement = measurement
        self._named = {role: set(map(plain_path, names)) for role, names in spellings.items()}
        traffic = [name for role in (None, "out", "in") for name in spellings.get(role, ())]
        self.unit = OCTETS if all({"out", "in"} & {*roles_of(name).values()} for name in traffic) else ""
        """That of the rate, if they are counters."""

    def __missing__(self, metric: str) -> bool:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        return self.setdefault(metric, self.wants(metric))

    def wants(self, metric: str) -> bool:
        if not self._named:
            return bool(roles_of(metric))
        return any(plain_path(metric) in names for names in self._named.values())

    def roles(self, metric: str, tags: Mapping[str, str]) -> list[Role | None]:
        """Of a series of a wanted metric. None at all if it turns out not to be wanted."""
        named, usual = [role for role, names in self._named.items() if plain_path(metric) in names], roles_of(metric)
        if named and (named == [None] or "" in usual or not usual):
            return named
        role = usual.get("") or usual.get(tags.get("direction") or tags.get("network.io.direction", ""))
        wanted = role in named if self._named else role and is_of_a_port(tags.get("path", ""))
        return [role] if wanted else []


class Everything(Selection):
    def __init__(self) -> None:
        super().__init__({})

    def wants(self, metric: str) -> bool:
        return True
