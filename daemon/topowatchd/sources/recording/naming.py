"""Finds the node or port in a recording's titles and labels."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from topowatch.graph.cabling import Role
from topowatchd.formats.collectors.template import Template
from topowatchd.formats.vocabulary import DEVICE_TAGS, INTERFACE_TAGS, names_a_collector, roles_of, speed_factor
from topowatchd.text.files import clean, heading
from topowatchd.topology.slots import Slots

Labels = Mapping[str, str]

_LABEL = re.compile(r'([\w.]++)\s*=\s*"((?:[^"\\]|\\.)*+)"')
_WORD = re.compile(r"[\w./>-]+")
_TRAFFIC = "(?:bits?|bytes?|octets?|traffic|rate|bps)"
_ROLE_TITLES: dict[Role, re.Pattern[str]] = {
    "out": re.compile(f"{_TRAFFIC}?(?:out|outbound|tx|sent|transmit(?:ted)?|egress){_TRAFFIC}?|ifoutoctets"),
    "in": re.compile(f"{_TRAFFIC}?(?:in|inbound|rx|received?|recv|ingress){_TRAFFIC}?|ifinoctets"),
    "errors": re.compile("(?:in|rx)?errors?"),
    "discards": re.compile("(?:out|tx)?(?:discards?|drops?)"),
    "speed": re.compile("speed|ifspeed|capacity|bandwidth"),
}
METRIC_LABELS = ("__name__", "metric", "field", "_field", "counter", "role", "direction")
_MOST_LABELS = 20
_SERIES_TRIED = 100


class Named(NamedTuple):
    """What a recording says about one of its series."""

    name: str
    role: Role | None = None
    reader: str = ""
    """The collector, if several have read it."""
    guessed: bool = False
    """The name was picked out of a longer title."""
    factor: float = 1.0


def role_in(title: str, direction: str = "") -> Role | None:
    """What a column or a metric of this name holds for a port."""
    usual = roles_of(title)
    plain = (role for role, pattern in _ROLE_TITLES.items() if pattern.fullmatch(heading(title)))
    return usual.get("") or usual.get(direction) or next(plain, None)


class Naming:
    def __init__(self, slots: Slots, template: Template | None) -> None:
        self.slots, self.on_links, self._template = slots, bool(slots.topology.circuits), template

    def of_titles(self, titles: Sequence[str]) -> list[Named]:
        """Some may be Prometheus series, such as `rx_total{instance="r1"}`."""
        labels = {
            at: {"__name__": text.partition("{")[0], **dict(_LABEL.findall(text))}
            for at, text in enumerate(titles)
            if text.endswith('"}')
        }
        series = dict(zip(labels, self.of_series(list(labels.values())), strict=True))
        return [series.get(at) or self.of_title(title) for at, title in enumerate(titles)]

    def of_title(self, title: str) -> Named:
        """A dashboard's legend, such as `ams: Bits sent`, holds the name among other words."""
        slots = self.slots
        if slots.knows(title) or (slots.split(title) and " " not in title):
            return Named(title)
        words = _WORD.findall(title[:300])
        hosts = {host for word in words if (host := slots.hosts.find(word.rstrip(".-")))}
        nodes = {slots.name(slot) for word in words if (slot := slots.node(word.rstrip(".-"))) >= 0}
        if self.on_links and len(hosts) == 1 and not nodes:
            nodes = {f"{host}:{word}" for host in hosts for word in words if slots.is_cabled(host, word)}
        if len(nodes) != 1:
            return Named(title)
        phrases = [*words, *map(" ".join, itertools.pairwise(words))] if self.on_links else []
        return Named(nodes.pop(), next(filter(None, map(role_in, phrases)), None), guessed=True)

    def of_series(self, series: Sequence[Labels]) -> list[Named]:
        template = self.template_for(series)
        return [self.of_labels(labels, template) for labels in series]

    def of_labels(self, labels: Labels, template: Template | None) -> Named:
        name = _fill(template, labels) or ", ".join(map("=".join, labels.items()))
        others = {tag: text for tag, text in labels.items() if not template or tag not in template.tags}
        reader = ",".join(text for tag, text in others.items() if names_a_collector(tag, labels))
        metrics = [others[tag] for tag in METRIC_LABELS if tag in others and self.on_links]
        role = next(filter(None, (role_in(metric, labels.get("direction", "")) for metric in metrics)), None)
        return Named(name, role, reader, factor=speed_factor(metrics[0]) if role == "speed" else 1.0)

    def template_for(self, series: Sequence[Labels]) -> Template | None:
        """The user's, or else the label (for ports, the two) that tells the most nodes apart."""
        if self._template or not series:
            return self._template
        sample = series[:: 1 + len(series) // _SERIES_TRIED]
        tags = [tag for tag in series[0] if tag and not set(tag) & set("{}|")][:_MOST_LABELS]
        patterns = [f"{{{tag}}}" for tag in tags]
        if self.on_links:
            devices = [tag for tag in tags if any(self.slots.hosts.find(labels.get(tag, "")) for labels in sample)]
            patterns += [f"{{{device}}}:{{{tag}}}" for device, tag in itertools.product(devices, tags) if tag != device]
        readings: dict[tuple[int, ...], Template] = {}
        for template in map(Template, patterns):
            names = (_fill(template, labels) for labels in sample)
            readings.setdefault(tuple(self.slots.find(it) if self.slots.knows(it) else -1 for it in names), template)
        ranked = sorted(((len(set(slots) - {-1}), it) for slots, it in readings.items()), key=lambda pair: -pair[0])
        if not ranked or not ranked[0][0]:
            return self._by_usual_tags(tags)
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            first, second = ranked[0][1].text, ranked[1][1].text
            raise ValueError(f"both {first} and {second} name nodes; choose with --node '{first}'")
        return ranked[0][1]

    def _by_usual_tags(self, tags: Sequence[str]) -> Template | None:
        device = next((tag for tag in tags if tag in DEVICE_TAGS or tag.lower() in DEVICE_TAGS), None)
        interface = interface_among([tag for tag in tags if tag != device])
        return Template(f"{{{device}}}:{{{interface}}}") if self.on_links and device and interface else None


def interface_among(labels: Sequence[str]) -> str | None:
    """The label that is most likely to name an interface."""
    by_heading = {heading(label): label for label in reversed(labels)}
    return next((by_heading[it] for it in map(heading, INTERFACE_TAGS) if it in by_heading), None)


def _fill(template: Template | None, labels: Labels) -> str:
    try:
        return clean(template.fill(labels)) if template else ""
    except KeyError:
        return ""
