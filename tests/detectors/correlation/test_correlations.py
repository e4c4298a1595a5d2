import networkx as nx
import numpy as np
import pytest
from scipy import stats

from support.planting import noise
from topowatch.contract.cover import Cover
from topowatch.correlation.pairs import Correlations
from topowatch.correlation.scoring import normal_score, score_pairs
from topowatch.graph.network import Network
from topowatch.numerics.windows.block import Block
from topowatch.numerics.windows.sums import Pairs, WindowSums


def links_of(graph):
    network = Network(graph)
    return Pairs("links", network.keys, network.first, network.second)


def blocks(signal, ticks, rows=8):
    block = Block(signal.shape[1], ticks)
    for tick in range(rows, len(signal) + 1, rows):
        if block.fill(signal[tick - rows : tick].astype(np.float32), tick):
            yield block, tick


@pytest.mark.parametrize(("ticks", "rows"), [(8, 8), (8, 1), (32, 8), (32, 16)])
def test_window_sums_equal_the_dense_formula_also_after_a_spike(ticks, rows):
    pairs, signal = links_of(nx.gnm_random_graph(600, 1300, seed=0)), noise(2688, 600)
    signal[np.random.default_rng(1).random(signal.shape) < 0.1] = np.nan
    signal[100] = 1e8
    sums = WindowSums(600, pairs, ticks, [32, 96, 128, 256, 2048])
    for block, tick in blocks(signal, ticks, rows):
        sums.add(block, tick)
    found = [*sums.correlations([32, 96, 128], tick), *sums.correlations([256], tick), *sums.correlations([2048], tick)]
    for window, (correlation, together, either) in zip([32, 96, 128, 256, 2048], found, strict=True):
        values, present = np.nan_to_num(signal[-window:]), 1.0 * np.isfinite(signal[-window:])
        products, counts, at = values.T @ values, present.T @ present, (pairs.first, pairs.second)
        norms = np.sqrt(np.outer(products.diagonal(), products.diagonal()))
        np.testing.assert_allclose(correlation, (products / norms)[at], atol=1e-5)
        np.testing.assert_array_equal(together, counts[at])
        np.testing.assert_allclose(either**2, np.outer(counts.diagonal(), counts.diagonal())[at], rtol=1e-5)
        np.testing.assert_allclose(sums.energies(window, tick), [products.diagonal(), counts.diagonal()], rtol=1e-5)


@pytest.mark.parametrize(("ticks", "rows"), [(16, 8), (16, 16), (24, 8), (24, 3)])
def test_other_block_sizes_give_the_dense_formula_too(ticks, rows):
    pairs, signal = links_of(nx.cycle_graph(301)), noise(8 * ticks, 301)
    sums = WindowSums(301, pairs, ticks, [4 * ticks])
    for block, tick in blocks(signal, ticks, rows):
        sums.add(block, tick)
    values = signal[-4 * ticks :] / np.linalg.norm(signal[-4 * ticks :], axis=0)
    expected = (values.T @ values)[pairs.first, pairs.second]
    np.testing.assert_allclose(sums.correlations([4 * ticks], tick)[0, 0], expected, atol=1e-5)


def test_sizes_that_a_kernel_would_overrun_are_refused():
    for ticks in (4, 12, 64):
        with pytest.raises(ValueError, match="multiple of 8"):
            Block(10, ticks)
    for shape, tick in (((16, 10), 16), ((8, 10), 12), ((8, 9), 8)):
        with pytest.raises(ValueError, match="do not fit"):
            Block(10, 8).fill(np.zeros(shape, np.float32), tick)
    with pytest.raises(ValueError, match="counted in bytes"):
        WindowSums(10, links_of(nx.cycle_graph(10)), 16, [2048])


@pytest.mark.parametrize("window", [16, 64, 512])
def test_the_normal_score_never_overstates_the_exact_law_and_stays_close(window):
    correlations = np.linspace(0.01, min(0.99, 9 / np.sqrt(window)), 50)
    exact = stats.norm.isf(stats.t.sf(correlations * np.sqrt((window - 1) / (1 - correlations**2)), window - 1))
    ours = np.array([normal_score(np.float32(r), np.float32(window - 1.5)) for r in correlations])
    assert (ours <= exact * (1 + 1e-5)).all()
    np.testing.assert_allclose(ours[correlations < 0.9], exact[correlations < 0.9], rtol=0.01)


@pytest.mark.parametrize(
    ("learned", "usual", "missing"), [(False, 0, 0), (False, 0, 0.3), (True, 0, 0), (True, 0.6, 0.1)]
)
def test_scores_are_standard_normal_when_nothing_changes(learned, usual, missing):
    signal, pairs = noise(4096, 1000), links_of(nx.Graph((n, n + 1) for n in range(0, 1000, 2)))
    signal[:, 1::2] = usual * signal[:, ::2] + np.sqrt(1 - usual**2) * signal[:, 1::2]
    signal[np.random.default_rng(1).random(signal.shape) < missing] = np.nan
    correlations, scores = Correlations(1000, pairs, 8, [64], learned, 0, None), []
    for block, tick in blocks(signal, 8):
        correlations.add(block, Cover([], tick))
        if tick > 1000 and tick % 64 == 0:
            scores.append(correlations.scores[64].copy())
    scores = np.concatenate(scores)
    assert abs(np.nanmean(scores)) < 0.1
    assert np.nanstd(scores) == pytest.approx(1, abs=0.04)
    assert np.mean(np.abs(scores) > 3) < 1.5 * 2 * stats.norm.sf(3)


@pytest.mark.parametrize("overlap", [12, 16, 24])
def test_the_far_tail_holds_where_each_node_has_values_that_the_other_lacks(overlap):
    """Given the first node's values, the chance that the second's give a score above 4.5 is known exactly."""
    own, usual = (64 + overlap) // 2, np.array([[0], [1e20]], np.float32).repeat(2000, axis=1)
    correlations, scores = np.linspace(0.001, 0.999, 2000, dtype=np.float32), np.empty(2000, np.float32)
    score_pairs(np.stack(np.broadcast_arrays(correlations, overlap, own)).astype(np.float32), usual, 32, 0, scores)
    shared = np.random.default_rng(0).beta(overlap / 2, (own - overlap) / 2, 200_000)
    needed = np.minimum(correlations[np.argmax(scores > 4.5)] / np.sqrt(shared), 0.999)
    chance = stats.t.sf(needed * np.sqrt((own - 1) / (1 - needed**2)), own - 1).mean()
    assert 0.03 < chance / stats.norm.sf(4.5) <= 1


def test_a_window_that_overlaps_what_was_learned_keeps_its_spread_as_history_grows():
    pairs = links_of(nx.cycle_graph(1900))
    correlations = Correlations(1900, pairs, 8, [512], True, 0, None)
    for block, tick in blocks(noise(3072, 1900), 8):
        correlations.add(block, Cover([], tick))
        if tick > 1000 and tick % 512 == 0:
            assert 0.85 < np.nanstd(correlations.scores[512]) < 1.05
