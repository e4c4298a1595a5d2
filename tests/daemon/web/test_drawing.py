"""Where nodes are put on a map, and what they are called there."""

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from support.views import alarm_view, stream_view
from topowatchd.topology import Topology
from topowatchd.web.page.atlas import MAX_MAPPED_NODES, NEIGHBOURHOOD, Atlas
from topowatchd.web.page.labels import MAX_CHARACTERS, short_names
from topowatchd.web.page.maps import alarm_map, network_map

SHAPES = {
    "one node": nx.empty_graph(1),
    "one link": nx.path_graph(2),
    "no links": nx.empty_graph(9),
    "chain": nx.path_graph(20),
    "star": nx.star_graph(20),
    "clique": nx.complete_graph(12),
    "islands": nx.disjoint_union(nx.cycle_graph(8), nx.star_graph(5)),
    "leaf and spine": nx.complete_bipartite_graph(4, 16),
    "large star": nx.star_graph(400),
    "large islands": nx.disjoint_union_all([nx.cycle_graph(5)] * 60),
}


def points_of(graph):
    return np.array(Atlas(Topology(nx.relabel_nodes(graph, str))).whole.points)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_node_has_a_place_of_its_own_on_the_page(shape):
    points = points_of(SHAPES[shape])
    assert points.shape == (len(SHAPES[shape]), 2) and ((points >= 0) & (points <= 1)).all()
    assert (pdist(points) > (0.05 if len(points) < 30 else 0.001)).all()  # A large map is zoomed.


def test_a_large_grid_is_drawn_as_a_grid():
    graph = nx.grid_2d_graph(25, 25)
    assert np.corrcoef(pdist(points_of(graph)), pdist(np.array(graph)))[0, 1] > 0.98


def test_a_network_too_large_to_draw_shows_the_alarm_s_surroundings_which_a_hub_does_not_fill():
    graph = nx.star_graph(["hub", *(f"leaf{number}" for number in range(MAX_MAPPED_NODES))])
    nx.add_path(graph, ["hub", "a", "b", "beyond"])
    stream = stream_view(graph=graph, alarms=[alarm_view(["hub", "a", "b"])])
    data = alarm_map(stream, Atlas(stream.topology), stream.open_alarms[0], live=True).data
    assert "beyond" in data["drawn"]["names"] and len(data["drawn"]["names"]) <= NEIGHBOURHOOD
    assert data["whole"] is None and network_map(stream, Atlas(stream.topology), live=True) is None


def test_an_alarm_may_name_a_link_or_a_node_that_the_topology_lacks():
    stream = stream_view(graph=nx.path_graph("abc"), alarms=[alarm_view(["b", "a", "c", "gone"])])
    links = dict(alarm_map(stream, Atlas(stream.topology), stream.open_alarms[0], live=True).data["links"])
    assert (links["a", "b"], links["a", "c"]) == (["cause"], ["cause", "new"])


@pytest.mark.parametrize(
    "labels",
    [
        {f"core-rtr01.{site}.backbone.example.net": f"core-rtr01.{site}" for site in ("paris", "lyon")},
        {"ams.example.net": "ams", "fra": "fra", "fra.example.org": "fra.example", "10.0.0.1": "10.0.0.1"},
    ],
)
def test_a_name_loses_only_as_much_of_its_domain_as_leaves_it_distinct(labels):
    assert short_names(labels) == labels


def test_long_names_that_differ_only_in_the_middle_stay_distinct():
    labels = short_names(
        [f"european-backbone-core-{site}-provider-edge-router-01" for site in ("paris", "lyon", "nice")]
    )
    assert len(set(labels.values())) == 3 and max(map(len, labels.values())) <= MAX_CHARACTERS
