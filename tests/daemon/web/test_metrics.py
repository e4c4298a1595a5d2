import subprocess
import time
from dataclasses import replace

import networkx as nx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.requires import require
from support.views import FIRED_AT, LEARNING, WATCHING, alarm_view, failed, owned, service_view, stream_view
from topowatch import Readiness
from topowatchd.web.exposition import Exposition
from topowatchd.web.metrics import MAX_ALARMS, MAX_LINKS, METRICS, Scrape

PATH = ["lisbon", "madrid", "barcelona"]
AWKWARD = ['a"} 1\nfake_metric{x="', "back\\slash", "<script>", "Zürich"]


def scrape(view, exposition=None):
    return (exposition or Exposition()).render(Scrape(view, time.time())).decode()


def series(text, name):
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return [(sample.labels, sample.value) for sample in samples if sample.name == f"topowatch_{name}"]


def values(text, name):
    return [value for _, value in series(text, name)]


def test_promtool_accepts_a_scrape_that_holds_every_metric():
    text = scrape(service_view(owned(stream_view(alarms=[alarm_view(AWKWARD)])), failed("other", "why")))
    assert all(series(text, metric.name.removeprefix("topowatch_")) for metric in METRICS)
    subprocess.run([require("promtool", "prometheus"), "check", "metrics"], input=text.encode(), check=True)


def test_counters_exist_at_zero_before_anything_happens():
    text = scrape(service_view(owned(stream_view())))
    zeros = [({"stream": "core", "detector": detector}, 0) for detector in ("path", "subgraph")]
    assert series(text, "alarms_total") == series(text, "alarms_active") == zeros
    assert ({"stream": "core", "reason": "late"}, 0) in series(text, "rejected_total")


def test_a_blind_detector_shows_and_makes_its_stream_not_ready():
    detectors = {"path": Readiness("blind", "no two neighbours"), "subgraph": Readiness("watching")}
    status = replace(WATCHING, ready=False, reason="path: no two neighbours", detectors=detectors)
    scraped = scrape(service_view(owned(stream_view(status=status))), Exposition())
    assert (values(scraped, "detector_blind"), values(scraped, "detector_ready")) == ([1, 0], [0, 1])
    assert values(scraped, "stream_ready") == values(scraped, "stream_learning") == [0]
    assert [labels["detector"] for labels, _ in series(scraped, "evidence")] == ["subgraph"]


def test_an_ended_alarm_keeps_its_paging_series_and_loses_its_links():
    exposition = Exposition()
    during, after = (
        scrape(service_view(owned(stream_view(alarms=[alarm_view(PATH, resolved=resolved)]))), exposition)
        for resolved in (False, True)
    )
    place, labels = "lisbon, madrid, barcelona", {"kind": "correlation", "severity": "warning", "id": "a1"}
    info = [
        (
            labels
            | {"stream": "core", "detector": "path", "at": place, "nodes": place, "summary": f"{place} move together"},
            1,
        )
    ]
    assert series(during, "alarm_info") == series(after, "alarm_info") == info
    links = [(labels["source"], labels["target"]) for labels, _ in series(during, "alarm_link")]
    assert links == [("lisbon", "madrid"), ("madrid", "barcelona")]
    assert series(after, "alarm_link") == []
    assert (values(during, "alarms_active"), values(after, "alarms_active")) == ([1, 0], [0, 0])
    assert (values(during, "alarm_open"), values(after, "alarm_open")) == ([1], [0])


def test_names_come_back_from_a_parser_as_they_were():
    text = scrape(service_view(owned(stream_view('a "b"', alarms=[alarm_view(AWKWARD)]))))
    [(labels, _)] = series(text, "alarm_info")
    assert (labels["stream"], labels["nodes"]) == ('a "b"', ", ".join(AWKWARD))


@pytest.mark.parametrize(
    ("stream", "connected", "ready"),
    [
        (lambda: owned(stream_view()), True, 1),
        (lambda: owned(stream_view(period=3600.0), last_snapshot=time.time() - 4000), True, 1),
        (lambda: owned(stream_view()), False, 0),
        (lambda: owned(stream_view(status=LEARNING)), True, 0),
        (lambda: owned(stream_view(), catching_up=True), True, 0),
        (lambda: owned(stream_view(), last_snapshot=time.time() - 100), True, 0),
        (lambda: owned(stream_view(), last_snapshot=None, owned_since=time.time() - 100), True, 0),
        (lambda: failed("core", "out of memory"), True, 0),
    ],
    ids=["watching", "slow", "no broker", "learning", "catching up", "silent", "silent since a restart", "failed"],
)
def test_a_blind_stream_never_looks_ready(stream, connected, ready):
    assert values(scrape(service_view(stream(), connected=connected)), "stream_ready") == [ready]


def test_a_learning_stream_shows_no_reassuring_evidence():
    text = scrape(service_view(owned(stream_view(status=LEARNING))))
    assert (values(text, "evidence"), values(text, "stream_learning")) == ([], [1])


def test_a_stream_that_moved_away_leaves_no_series():
    exposition = Exposition()
    assert 'stream="core"' in scrape(service_view(owned(stream_view(alarms=[alarm_view(PATH)]))), exposition)
    assert 'stream="core"' not in scrape(service_view(), exposition)


def test_a_flood_of_alarms_is_capped_in_favour_of_open_ones():
    nodes = [f"n{number}" for number in range(40)]
    ended = [alarm_view(nodes, f"ended{number}", resolved=True) for number in range(100)]
    still_open = [alarm_view(nodes, f"open{number}", fired_at=FIRED_AT + 1) for number in range(10)]
    text = scrape(service_view(owned(stream_view(graph=nx.path_graph(nodes), alarms=ended + still_open))))
    info = [labels for labels, _ in series(text, "alarm_info")]
    assert (len(info), len(series(text, "alarm_link"))) == (MAX_ALARMS, MAX_LINKS)
    assert {alarm.firing.id for alarm in still_open} <= {labels["id"] for labels in info}
    assert info[0]["nodes"].endswith("n11 and 28 more")
