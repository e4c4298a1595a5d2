from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from topowatchd.web.page.charts import Axis, evidence_chart, signal_chart
from topowatchd.web.page.topology import HEIGHT, MAX_NEIGHBOURHOOD, WIDTH, draw_topology

SHAPES = {
    "one node": nx.empty_graph(1),
    "one link": nx.path_graph(2),
    "no links": nx.empty_graph(9),
    "chain": nx.path_graph(20),
    "star": nx.star_graph(20),
    "clique": nx.complete_graph(12),
    "islands": nx.disjoint_union(nx.cycle_graph(8), nx.star_graph(5)),
    "leaf and spine": nx.complete_bipartite_graph(4, 16),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_node_has_a_place_of_its_own_on_the_page(shape):
    graph = nx.relabel_nodes(SHAPES[shape], str)
    places = np.array([dot.at for dot in draw_topology(graph).dots])
    assert len(places) == len(graph)
    assert ((places > 0) & (places < (WIDTH, HEIGHT))).all()
    assert all(np.linalg.norm(a - b) > 10 for a, b in combinations(places, 2))


def test_a_hub_does_not_crowd_the_alarm_out_of_its_neighbourhood():
    graph = nx.star_graph(["hub", *(f"leaf{number}" for number in range(5000))])
    nx.add_path(graph, ["hub", "a", "b", "beyond"])
    drawing = draw_topology(graph, ["hub", "a", "b"], [("hub", "a"), ("a", "b")])
    assert len(drawing.dots) <= MAX_NEIGHBOURHOOD
    assert "beyond" in {dot.name for dot in drawing.dots}
    assert {label.text for label in drawing.labels if label.lit} == {"hub", "a", "b"}
    assert draw_topology(graph) is None


def test_an_alarm_may_name_a_link_or_a_node_that_the_topology_lacks():
    drawing = draw_topology(nx.path_graph("abc"), ["a", "c", "gone"], [("a", "c"), ("c", "gone")])
    assert [(line.link, line.in_topology) for line in drawing.lines if line.light == "lit"] == [(("a", "c"), False)]


def test_a_line_breaks_at_a_missing_value():
    chart = signal_chart(Axis(0, 4), np.arange(5.0), np.array([0, 10, np.nan, 5, 5]))
    assert (chart.line, chart.low, chart.high) == ("M0 96h0L250 4M750 50h0L1000 50", 0, 10)


def test_flat_and_absent_signals():
    assert signal_chart(Axis(0, 1), np.arange(2.0), np.array([1e12, 1e12])).line == "M0 50h0L1000 50"
    assert signal_chart(Axis(0, 1), np.arange(2.0), np.full(2, np.nan)) is None


def test_huge_evidence_does_not_flatten_the_threshold():
    chart = evidence_chart(np.arange(3.0), np.array([-np.inf, 15, 1e6]), np.full(3, 10.0), [(1.0, None)])
    assert (chart.evidence, chart.top, chart.bands) == ("M0 96h0L500 50L1000 4", 30, [(500, 500)])
