"""How to quiet an alarm: a silence stops its notifications, and a mute takes its place out of the watch."""

import json
import math
from dataclasses import dataclass
from urllib.parse import quote, urlencode

import yaml

from topowatchd.config.silences import SilencesConfig
from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.view import AlarmView, StreamView
from topowatchd.text.times import format_time, parse_time
from topowatchd.web.page.atlas import Atlas
from topowatchd.web.page.cause import cable_of

MUTE_HOURS = 4


@dataclass(frozen=True, slots=True)
class Quieting:
    mute: str
    """An entry for the stream's `mute` list. Empty if the topology no longer has the place."""
    places: int
    matchers: str
    silences: dict[str, str]
    """The address of a prefilled form, by the name of the system."""


def quieting(
    stream: StreamView, atlas: Atlas, alarm: AlarmView, silences: SilencesConfig, now: float | None
) -> Quieting:
    """Without `now`, as in a report, the mute covers the alarm as it was."""
    record = alarm.firing
    if now is None:
        span = {"from": format_time(parse_time(record.since) - stream.period)}
        span |= {"until": format_time(alarm.resolved_at + stream.period)} if alarm.resolved_at else {}
    else:
        # On the hour, so that the text stands still while it is copied.
        span = {"until": format_time(3600 * (math.ceil(max(now, stream.last_time or 0) / 3600) + MUTE_HOURS))}
    place = _place(record, atlas)
    entry = {**place, **span, "reason": f"{record.kind} alarm {record.id}"}
    mute = yaml.dump(
        entry, Dumper=_Dumper, default_flow_style=True, sort_keys=False, width=math.inf, allow_unicode=True
    )
    labels = {"stream": record.stream, "id": record.id}
    matchers = "{" + ",".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in labels.items()) + "}"
    links = {}
    if silences.alertmanager:
        query = urlencode({"filter": matchers, "comment": record.summary}, quote_via=quote)
        links["Alertmanager"] = f"{silences.alertmanager.rstrip('/')}/#/silences/new?{query}"
    if silences.grafana:
        pairs = [("alertmanager", "grafana"), *(("matcher", f"{key}={value}") for key, value in labels.items())]
        query = urlencode([*pairs, ("comment", record.summary)], quote_via=quote)
        links["Grafana"] = f"{silences.grafana.rstrip('/')}/alerting/silence/new?{query}"
    places = sum(map(len, place.values()))
    return Quieting(f"- {mute.strip()}" if places else "", places, matchers, links)


def _place(record: AlarmRecord, atlas: Atlas) -> dict[str, list[str] | list[list[str]]]:
    """The least that ends the alarm: a fault's own link, port or routers, and otherwise all of its signals."""
    if record.detector != "circuit":
        return {"nodes": [node for node in record.nodes if node in atlas.topology.columns]}
    if cable := cable_of(record, atlas):
        return {"links": [list(cable)] if atlas.graph.has_edge(*cable) else []}
    routers = [router for router in record.at if router in atlas.graph]
    ports = [effect.name for effect in record.effects if effect.measure in ("errors", "discards")]
    return {"nodes": ports if record.kind == "errors" and len(ports) == 1 and routers else routers}


class _Dumper(yaml.SafeDumper):
    """Quotes every name that is not plainly a word, since YAML readers differ on what is a number."""

    def text(self, value: str) -> yaml.ScalarNode:
        plain = value[:1].isalpha() and value.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", value, None if plain else '"')


_Dumper.add_representer(str, _Dumper.text)
