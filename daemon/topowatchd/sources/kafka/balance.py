"""Shares partitions among replicas so that no stream is split, the work is even and little moves."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import networkx as nx
from msgspec import Struct

from topowatchd.formats.records import Partition
from topowatchd.sources.kafka.protocol import Claim


class Member(Struct):
    """What a replica tells the group's leader. Configs may differ, as they do during a roll-out."""

    claims: list[Claim]
    owned: set[Partition]
    generation: int
    """When it got `owned`."""


class Verdict(NamedTuple):
    """What the leader tells a replica besides its partitions; see `Assignment`."""

    unrun: frozenset[str] = frozenset()
    run_anywhere: frozenset[str] | None = None

    def encode(self) -> bytes:
        """As one list of names, which is what replicas of the first release expect. No name holds a NUL."""
        run = [] if self.run_anywhere is None else ["\0", *(f"\0{name}" for name in self.run_anywhere)]
        return msgspec.msgpack.encode([*self.unrun, *run])

    @classmethod
    def decode(cls, data: bytes | None) -> "Verdict":
        names = frozenset(msgspec.msgpack.decode(data, type=list[str]) if data else ())
        marked = {name for name in names if name.startswith("\0")}
        return cls(names - marked, frozenset(name[1:] for name in marked - {"\0"}) if marked else None)


def balance(members: Mapping[str, Member]) -> dict[str, set[Partition]]:
    wanted = {name: {part for claim in member.claims for part in claim.partitions} for name, member in members.items()}
    bundles = _bundle(members)
    fair_share = -(-sum(weight for _, weight in bundles) // len(members))
    load = dict.fromkeys(sorted(members), 0)
    shares: dict[str, set[Partition]] = {name: set() for name in members}

    def give(name: str, partitions: set[Partition], weight: int) -> None:
        shares[name] |= partitions & wanted[name]
        load[name] += weight

    homeless = []
    for partitions, weight in bundles:
        owners = [name for name in load if partitions & members[name].owned & wanted[name]]
        owner = max(owners, key=lambda name: members[name].generation, default=None)
        if owner is not None and (load[owner] == 0 or load[owner] + weight <= fair_share):
            give(owner, partitions, weight)
        else:
            homeless.append((partitions, weight))
    for partitions, weight in homeless:
        give(min((name for name in load if partitions & wanted[name]), key=load.__getitem__), partitions, weight)
    return shares


def verdicts(members: Mapping[str, Member], shares: Mapping[str, set[Partition]]) -> dict[str, Verdict]:
    """A stream is unrun if no member that has it in its config got all its partitions."""
    claimed, run = set[str](), set[str]()
    for name, member in members.items():
        for claim in member.claims:
            (run if shares[name].issuperset(claim.partitions) else claimed).update(claim.streams)
    # It needs a partition, by whose offset its writes are fenced.
    caretaker = min((name for name in members if shares[name]), key=lambda name: min(shares[name]), default=None)
    return {name: Verdict(frozenset(claimed - run), frozenset(run) if name == caretaker else None) for name in members}


def _bundle(members: Mapping[str, Member]) -> list[tuple[set[Partition], int]]:
    """Merge the claims that overlap. Heaviest first."""
    tied: nx.Graph[Partition] = nx.Graph()
    for member in members.values():
        for claim in member.claims:
            nx.add_star(tied, claim.partitions)
    bundles = sorted(nx.connected_components(tied), key=min)
    bundle_of = {partition: index for index, bundle in enumerate(bundles) for partition in bundle}
    weights = [[0] * len(members) for _ in bundles]
    for column, member in enumerate(members.values()):
        for claim in member.claims:
            weights[bundle_of[claim.partitions[0]]][column] += claim.weight
    return sorted(zip(bundles, map(max, weights), strict=True), key=lambda bundle: -bundle[1])
