"""The shift detector's loops against plain formulas and brute force."""

import networkx as nx
import numpy as np
import pytest
from scipy.stats import norm

from support.paths import all_paths
from topowatch.graph.network import Network
from topowatch.numerics.sieve import places_above
from topowatch.search.tails import normal_tail, tail_at
from topowatch.shift import excursions as kernel
from topowatch.shift.layout import KNEE, SETTINGS, SLACK, WINDOWS
from topowatch.shift.scores import best_triple, largest_bits, link_scores, softened


def plain_excursion(window, bottom, top, step):
    """`window` is oldest first."""
    slack, ahead = (kernel.SLACKS[0], 3) if len(window) == 2 else (kernel.SLACKS[1], 1)
    for sign, edge in ((1, top), (-1, bottom)):
        values = sign * (window - edge)
        held = min(values.mean(), values.min() + slack * step)
        held -= ahead * max(values[0] - values[-1] - kernel.FADING_SLACK * step, 0)
        if held > 0:
            return sign * held
    return 0


def test_excursions_equal_the_plain_formula():
    rng, size = np.random.default_rng(0), 603
    ring = rng.normal(rng.normal(0, 3, size), rng.uniform(0.2, 3, size), (6, size))
    levels = rng.normal(0, 1, (2, size))
    settings, out = np.zeros((SETTINGS, size), np.float32), np.empty((2, size), np.float32)
    settings[SLACK] = rng.uniform(0, 2, size)
    kernel.excursions(ring, 9, levels, np.zeros(size, np.float32), settings, np.ones(size, np.float32), 0.0, False, out)
    values = ring[[5, 0, 1, 2]]
    for node, (quick, slow) in enumerate(levels.T):
        bottom, top = sorted([slow, quick + kernel.TREND * (quick - slow)])
        for row, window in enumerate(WINDOWS):
            expected = plain_excursion(values[-window:, node], bottom, top, settings[SLACK, node])
            assert out[row, node] == pytest.approx(expected, abs=1e-4)
    assert (out > 0).any() and (out < 0).any() and (out == 0).any()


@pytest.mark.parametrize("seed", range(10))
def test_the_best_triple_is_the_best_by_enumeration(seed):
    graph, scores = nx.gnm_random_graph(25, 50, seed=seed), np.random.default_rng(seed).normal(2, 3, 25)
    scores[seed] = np.nan
    network, triples = Network(graph), list(all_paths(graph, 3, 3))
    expected = np.nanmax([scores[list(path)].min() for path in triples])
    found, middle = best_triple(-scores.astype(np.float32), -1.0, 1.0, network.offsets, network.neighbours)
    assert found == pytest.approx(expected)
    assert any(path[1] == middle and scores[list(path)].min() == expected for path in triples)


@pytest.mark.parametrize("size", [0, 63, 64, 700])
@pytest.mark.parametrize("limit", [-np.inf, 0, 2, 9])
def test_the_sieve_finds_what_a_comparison_does(size, limit):
    values = np.random.default_rng(size).standard_normal(size, np.float32)
    values[5::11] = np.nan
    np.testing.assert_array_equal(places_above(values, -1.0, float(limit)), np.flatnonzero(-values > limit))


def test_a_coarse_step_is_the_mean_of_the_values_that_it_has():
    ring, out = np.arange(24.0).reshape(8, 3), np.empty(3)
    ring[5, 1] = ring[4:7, 2] = np.nan
    kernel.mean_step(ring, 16, 2, out)
    np.testing.assert_array_equal(out, [16.5, 18, np.nan])


def test_the_largest_scores_are_found_among_missing_ones():
    scores, out = np.array([[1, np.nan, -7, 3, -np.nan], [np.nan] * 5], np.float32), np.empty(4, np.int32)
    largest_bits(scores.view(np.int32), out)
    np.testing.assert_array_equal(out.view(np.float32), [3, 7, np.nan, np.nan])


@pytest.mark.parametrize("nodes", [2, 3, 8])
def test_link_scores_along_a_path_have_the_tail_that_the_search_assumes(nodes):
    trials, links = 200_000, nodes - 1
    scores = np.random.default_rng(0).standard_normal(trials * nodes, np.float32)
    first = np.arange(trials * nodes, dtype=np.int32).reshape(trials, nodes)[:, :-1].ravel()
    out = np.empty(len(first), np.float32)
    link_scores(scores, first, first + 1, out)
    level = np.quantile(out.reshape(trials, links).sum(axis=1), norm.cdf(3))
    assert tail_at(*normal_tail(nodes, 0.5), links, level) == pytest.approx(-norm.logsf(3), abs=0.2)


def test_only_scores_beyond_the_knee_are_softened_whatever_their_sign():
    scores = 4 * np.random.default_rng(0).standard_normal(200, np.float32)
    scores[::9] = np.nan
    beyond = KNEE * np.sqrt(1 + 2 * np.log(np.maximum(np.abs(scores) / KNEE, 1)))
    np.testing.assert_allclose(softened(scores), np.sign(scores) * np.minimum(np.abs(scores), beyond), rtol=1e-6)
