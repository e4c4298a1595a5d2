"""From the series that were seen, which metrics and labels lie on the topology, and how."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from topowatch.graph.cabling import ROLES
from topowatchd.errors import InputError
from topowatchd.formats import vocabulary
from topowatchd.formats.collectors.template import Template
from topowatchd.text.names import list_names
from topowatchd.topology.slots import Slots

Settings = dict[str, Any]
"""A stream's keys, as they are written."""

_SERIES_TRIED = 5000
_METRICS_LISTED = 40


class Seen(NamedTuple):
    metric: str
    tags: dict[str, str]


@dataclass
class Hints:
    """What the user has said, in options."""

    metrics: dict[str, list[str]] = field(default_factory=dict)
    """By role; under "" for a signal on nodes."""
    node: str | None = None
    device: str | None = None
    interface: str | None = None
    rename: dict[str, str] = field(default_factory=dict)
    period: float | None = None
    kind: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for names in self.metrics.values() for name in names]


def on_ports(seen: Sequence[Seen], slots: Slots, hints: Hints) -> Settings | None:
    """None if no series is a cabled port's traffic."""
    by_role = {role or "out": names for role, names in hints.metrics.items()} or _usual_metrics(
        {it.metric for it in seen}
    )
    traffic = _some([it for it in seen if it.metric in (*by_role.get("out", ()), *by_role.get("in", ()))])

    def router(series: Seen, device: Template) -> str | None:
        return slots.hosts.find(_filled(device, series, hints))

    def ports(device: Template, interface: Template) -> set[tuple[str, str]]:
        named = ((router(it, device), _filled(interface, it, hints)) for it in traffic)
        return {(name, port) for name, port in named if name and port and slots.is_cabled(name, port)}

    devices = [
        it for it in _templates(hints.device, traffic, vocabulary.DEVICE_TAGS) if any(router(s, it) for s in traffic)
    ]
    interfaces = _templates(hints.interface, traffic, vocabulary.INTERFACE_TAGS)
    pairs = [(device, interface) for device in devices for interface in interfaces]
    if not pairs or not ports(*(best := max(pairs, key=lambda pair: len(ports(*pair))))):
        return None
    ours = [it for it in seen if router(it, best[0])]
    present = {it.metric for it in ours}
    metric = {
        role: names[0] if len(names) == 1 else names
        for role, listed in by_role.items()
        if (names := [it for it in listed if it in present])
    }
    usual = all(map(vocabulary.roles_of, present & {name for names in by_role.values() for name in names}))
    settings: Settings = {"signal_on": "links", "metric": metric, "device": best[0].text, "interface": best[1].text}
    chosen = [it for it in seen if any(it.metric in names for names in by_role.values())]
    return (
        settings | ({} if usual else {"kind": None}) | _narrowed(chosen, [it for it in chosen if router(it, best[0])])
    )


def on_nodes(seen: Sequence[Seen], slots: Slots, hints: Hints) -> Settings | None:
    """None if no series is a node's. `kind` is left to be told from the values."""
    by_metric: dict[str, list[Seen]] = defaultdict(list)
    for series in seen:
        by_metric["" if hints.names else series.metric] += (
            [series] if series.metric in (hints.names or [series.metric]) else []
        )

    def nodes(own: Iterable[Seen], template: Template) -> set[int]:
        return {slots.node(_filled(template, it, hints)) for it in own} - {-1}

    fitting = {}
    for metric, own in by_metric.items():
        counts = {it: len(nodes(_some(own), it)) for it in _templates(hints.node, own, vocabulary.DEVICE_TAGS)}
        if max(counts.values(), default=0):
            fitting[metric] = max(counts, key=counts.__getitem__)
    if len(fitting) > 1:
        raise InputError(
            f"several metrics lie on the topology's nodes; choose with --metric: {listed_metrics(fitting)}"
        )
    for metric, node in fitting.items():
        names, own = hints.names or [metric], by_metric[metric]
        settings: Settings = {"metric": names[0] if len(names) == 1 else names, "kind": None, "node": node.text}
        return settings | _narrowed(own, [it for it in own if nodes([it], node)])
    return None


def cannot_tell(seen: Sequence[Seen], metrics: Iterable[str], names: Sequence[str]) -> InputError:
    """`names` are some of the topology's."""
    values: dict[str, Counter[str]] = defaultdict(Counter)
    for series in _some(seen):
        for tag, value in series.tags.items():
            values[tag][value] += 1
    lines = [
        "cannot tell which series belong to the topology.",
        f"Metrics: {listed_metrics(metrics) or 'none'}",
        *(
            f"Label {tag!r}: {list_names(list(own), limit=4)}"
            for tag, own in sorted(values.items())
            if tag != "__name__"
        ),
        f"The topology has: {list_names(names, limit=4)}",
        f"Name the metrics with --metric NAME or --metric ROLE=NAME ({', '.join(ROLES)}); the labels with --node, or",
        "--device and --interface, as in '{instance|short}'; and other spellings with --rename THEIRS=OURS.",
    ]
    return InputError("\n".join(lines))


def listed_metrics(metrics: Iterable[str]) -> str:
    return list_names(sorted(set(metrics)), limit=_METRICS_LISTED)


def _usual_metrics(metrics: Iterable[str]) -> dict[str, list[str]]:
    roles = {name: vocabulary.roles_of(name).values() for name in sorted(metrics)}
    return {role: names for role in ROLES if (names := [name for name in roles if role in roles[name]])}


def _some(seen: Sequence[Seen]) -> Sequence[Seen]:
    return seen[:: 1 + len(seen) // _SERIES_TRIED]


def _templates(given: str | None, seen: Sequence[Seen], usual: Sequence[str]) -> list[Template]:
    """One for each tag. The usual ones come first, and so win a tie."""
    tags = {tag for it in seen for tag in it.tags if not set(tag) & set("{|}")} - {"__name__"}
    ordered = [*(tag for tag in usual if tag in tags), *sorted(tags - set(usual))]
    return [Template(given)] if given else [Template(f"{{{tag}}}") for tag in ordered]


def _filled(template: Template, series: Seen, hints: Hints) -> str:
    text = template.fill(series.tags) if all(tag in series.tags for tag in template.tags) else ""
    return hints.rename.get(text, text)


def _narrowed(chosen: Sequence[Seen], ours: Sequence[Seen]) -> Settings:
    """To the one job that has the topology's series, if others have the same metrics."""
    jobs = {it.tags.get("job") for it in ours}
    others = any(it.tags.get("job") not in jobs for it in chosen)
    return {"where": {"job": jobs.pop()}} if others and len(jobs) == 1 and None not in jobs else {}
