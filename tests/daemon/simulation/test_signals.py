from itertools import islice, pairwise

import networkx as nx
import numpy as np
import pytest

from topowatchd.errors import InputError
from topowatchd.simulation import MODELS, Incident, Simulator, backbone, random_incidents, small_world

KINDS = ("path", "link added", "link lost")
ROWS = 60_000


def dense_covariance(graph, usual):
    cutoff = nx.laplacian_spectrum(usual).max() + 2
    step = np.eye(len(graph)) - 0.8 * nx.laplacian_matrix(graph).toarray() / cutoff
    return np.linalg.matrix_power(step, 6)


def test_a_planted_path_is_an_autoregressive_chain_of_standard_normals():
    incident = Incident("path", tuple("bcd"), ROWS, 2 * ROWS, correlation=0.6)
    before, during, after = np.split(Simulator(nx.path_graph("abcde"), "path", [incident]).take(3 * ROWS), 3)
    chain = np.eye(5)
    chain[1:4, 1:4] = [[1, 0.6, 0.36], [0.6, 1, 0.6], [0.36, 0.6, 1]]
    assert np.cov(during.T) == pytest.approx(chain, abs=0.02)
    assert np.cov(before.T) == pytest.approx(np.eye(5), abs=0.02)
    assert np.cov(after.T) == pytest.approx(np.eye(5), abs=0.02)


@pytest.mark.parametrize(("kind", "link"), [("link added", ("a", "d")), ("link lost", ("a", "b"))])
def test_a_changed_link_gives_the_covariance_of_the_changed_graph(kind, link):
    usual = nx.cycle_graph("abcdef")
    changed = usual.copy()
    (changed.add_edge if kind == "link added" else changed.remove_edge)(*link)
    before, during = np.split(Simulator(usual, "subgraph", [Incident(kind, link, ROWS, 2 * ROWS)]).take(2 * ROWS), 2)
    assert np.cov(before.T) == pytest.approx(dense_covariance(usual, usual), abs=0.01)
    assert np.cov(during.T) == pytest.approx(dense_covariance(changed, usual), abs=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_batching_changes_no_value(model):
    def simulator():
        return Simulator(backbone(), model, random_incidents(backbone(), KINDS, start=20, duration=15, pause=5))

    in_pieces = simulator()
    pieces = [in_pieces.take(ticks) for ticks in (1, 19, 0, 7, 50, 23)]
    assert np.array_equal(np.vstack(pieces), simulator().take(100))


def test_random_incidents_fit_the_graph():
    graph = small_world(40)
    for incident in islice(random_incidents(graph, KINDS, start=0, duration=1, pause=1), 90):
        assert len(set(incident.nodes)) == len(incident.nodes)
        assert all(graph.has_edge(*link) != (incident.kind == "link added") for link in pairwise(incident.nodes))


def test_a_graph_without_room_for_an_incident_is_refused():
    with pytest.raises(InputError, match="no path of 5 nodes"):
        next(random_incidents(nx.star_graph(["hub", *"abcdef"]), ["path"], start=0, duration=1, pause=1))


def test_an_alarm_places_an_incident_only_by_naming_most_of_it_and_little_else():
    path = Incident("path", tuple("abcde"), 0, 1)
    assert path.is_placed_by("bcdx")
    assert not path.is_placed_by("ab")
    assert not path.is_placed_by("abcdefghijklmnopqrstuvwxyz")
