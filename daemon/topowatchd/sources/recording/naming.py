"""Matches a recording's series to a topology's nodes, by name or by labels."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from topowatchd.formats.collectors.template import Template
from topowatchd.text.files import clean
from topowatchd.topology.model import Topology
from topowatchd.topology.slots import Slots

Labels = Mapping[str, str]

_LABEL = re.compile(r'([\w.]++)\s*=\s*"((?:[^"\\]|\\.)*+)"')
_MOST_LABELS = 20
_SERIES_TRIED = 300


class Naming:
    def __init__(self, topology: Topology, template: Template | None) -> None:
        self.slots = Slots(topology)
        self._on_links = bool(topology.circuits)
        self._template = template

    def slot(self, name: str) -> int:
        """The slot with this name or, if only one has it in another case, that one. Otherwise -1."""
        return self.slots.index[name] if name in self.slots.index else self._folded.get(name.casefold(), -1)

    def spelling(self, name: str) -> str:
        """The name as the topology spells it."""
        return self.slots.names[slot] if (slot := self.slot(name)) >= 0 else name

    @cached_property
    def _folded(self) -> dict[str, int]:
        uses = Counter(name.casefold() for name in self.slots.names)
        return {name.casefold(): slot for name, slot in self.slots.index.items() if uses[name.casefold()] == 1}

    def of_legends(self, legends: Sequence[str]) -> list[str]:
        """Names for titles, of which some may be Prometheus series such as `rx_total{instance="r1"}`."""
        labels = {i: dict(_LABEL.findall(text)) for i, text in enumerate(legends) if text.endswith('"}')}
        names = dict(zip(labels, self.of_series(list(labels.values())), strict=True))
        return [names.get(index, legend) for index, legend in enumerate(legends)]

    def of_series(self, series: Sequence[Labels]) -> list[str]:
        template = self.template_for(series)
        return [_fill(template, labels) or ", ".join(map("=".join, labels.items())) for labels in series]

    def template_for(self, series: Sequence[Labels]) -> Template | None:
        """The user's, or else the label (for interfaces, the two) that tells the most nodes apart."""
        if self._template or not series:
            return self._template
        tags = [tag for tag in series[0] if tag and not set(tag) & set("{}|")][:_MOST_LABELS]
        patterns = [f"{{{tag}{filters}}}" for tag in tags for filters in ("", "|host", "|short")]
        if self._on_links:
            patterns += [f"{device}:{{{tag}}}" for device, tag in itertools.product(patterns, tags)]
        sample = series[:: 1 + len(series) // _SERIES_TRIED]
        readings: dict[tuple[int, ...], Template] = {}
        for template in map(Template, patterns):
            readings.setdefault(tuple(self.slot(_fill(template, labels)) for labels in sample), template)
        ranked = sorted(((len(set(slots) - {-1}), t) for slots, t in readings.items()), key=lambda pair: -pair[0])
        if not ranked or not ranked[0][0]:
            return None
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            first, second = ranked[0][1].text, ranked[1][1].text
            raise ValueError(f"both {first} and {second} name nodes; choose with --node '{first}'")
        return ranked[0][1]


def _fill(template: Template | None, labels: Labels) -> str:
    try:
        return clean(template.fill(labels)) if template else ""
    except KeyError:
        return ""
