from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.paths import all_paths
from topowatch.path import LowerBound, lower_bound
from topowatch.path.bounds import precision, theorem_1_exponent

GRAPH = nx.petersen_graph()
PATHS = list(all_paths(GRAPH, 4, 4))


def covariance(path, psi):
    full, places = np.eye(len(GRAPH)), np.arange(len(path))
    full[np.ix_(path, path)] = psi ** np.abs(places[:, None] - places)
    return full


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(2, 20), st.floats(-0.99, 0.99))
def test_lemma_1_equals_a_dense_inverse(nodes, psi):
    dense = np.linalg.inv(psi ** np.abs(np.arange(nodes)[:, None] - np.arange(nodes)))
    assert precision(nodes, psi) == pytest.approx(dense, abs=1e-8)


def test_exponent_has_the_papers_value():
    assert theorem_1_exponent(0.1) == theorem_1_exponent(-0.1) == pytest.approx(4 / 9)
    assert LowerBound(PATHS).theorem_1(0.12) == 0


@pytest.mark.parametrize(("psi", "window"), [(0.3, 1), (-0.2, 3), (0.04, 100)])
def test_second_moment_equals_the_dense_sum_over_pairs(psi, window):
    covariances = [covariance(path, psi) for path in PATHS]
    moments = [
        np.linalg.det(a @ (np.linalg.inv(a) + np.linalg.inv(b) - np.eye(len(GRAPH))) @ b) ** (-window / 2)
        for a, b in product(covariances, repeat=2)
    ]
    assert LowerBound(PATHS).second_moment(psi, window) == pytest.approx(1 - np.sqrt(np.mean(moments) - 1) / 2)


def test_theorem_1_equals_its_formula_and_is_the_looser():
    bound, overlaps = LowerBound(PATHS), np.array([len({*a} & {*b}) for a, b in product(PATHS, repeat=2)])
    for psi, window in ((0.02, 1), (0.08, 1), (0.01, 50)):
        moment = np.exp(window * theorem_1_exponent(psi) * overlaps).mean()
        assert bound.theorem_1(psi, window) == pytest.approx(1 - np.sqrt(moment - 1) / 2)
        assert bound.theorem_1(psi, window) < bound.second_moment(psi, window)


@pytest.mark.parametrize(("psi", "window"), [(0.3, 1), (0.15, 20), (0.2, 20)])
def test_the_best_possible_test_does_not_beat_the_bound(psi, window):
    """The Bayes test rejects when the mixture's likelihood ratio L exceeds 1, and its risk is E[min(L, 1)]."""
    noise = np.random.default_rng(0).standard_normal((20_000, window, len(GRAPH)))
    scatter, covariances = noise.transpose(0, 2, 1) @ noise, np.array([covariance(path, psi) for path in PATHS])
    forms = (np.eye(len(GRAPH)) - np.linalg.inv(covariances)).reshape(len(PATHS), -1)
    logs = scatter.reshape(len(noise), -1) @ forms.T / 2 - window * np.linalg.slogdet(covariances)[1] / 2
    ratios, bound = np.sort(np.exp(logs).mean(axis=1)), LowerBound(PATHS)
    risk, power = np.minimum(ratios, 1).mean(), ratios[-1000:].sum() / len(ratios)
    assert 0.5 * risk < bound.second_moment(psi, window) <= risk + 0.005
    assert power <= bound.most_power(psi, window, level=0.05) < 2 * power


def test_more_snapshots_or_a_known_start_leave_less_hidden():
    graph = nx.random_regular_graph(4, 500, seed=0)
    anywhere, started = lower_bound(graph, 8), lower_bound(graph, 8, starts=[0])
    assert 0.06 < anywhere.hidden_below(256) < anywhere.hidden_below(32) < anywhere.hidden_below(1) < 1
    assert started.hidden_below(256) < anywhere.hidden_below(256)
    assert anywhere.most_power(anywhere.hidden_below(256), 256) == pytest.approx(0.5, abs=0.01)


def test_impossible_classes_are_refused():
    with pytest.raises(ValueError, match="no path of 4 nodes"):
        lower_bound(nx.star_graph(9), 4)
    with pytest.raises(ValueError, match="same number of nodes"):
        LowerBound([(0, 1, 2), (0, 1)])
