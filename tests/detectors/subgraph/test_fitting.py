import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from support.graph_filters import changed, dense_filter, draw, low_pass, small_world
from topowatch.subgraph import Suspect, fit_filter


def response(taps):
    return np.polynomial.polynomial.polyval(np.linspace(0.5, 7, 20), taps)


@pytest.mark.parametrize(("size", "ticks"), [(60, 3000), (610, 400)])
@pytest.mark.parametrize("own_units", [False, True])
@pytest.mark.parametrize("smooth", [False, True])
def test_the_response_is_recovered_through_gaps_and_units(size, ticks, own_units, smooth):
    graph, rng = small_world(size), np.random.default_rng(0)
    taps = low_pass(graph) if smooth else (1, 0.5, 0.1, 0.02)
    signal = draw(graph, taps, ticks, rng) * (10 ** rng.uniform(0, 3, size) if own_units else 1)
    signal[rng.random(signal.shape) < 0.01] = signal[:, 7] = np.nan
    fit = fit_filter(graph, signal, own_units=own_units)
    assert response(fit.taps) == pytest.approx(response(taps), rel=0.06)
    assert fit.explained > 0.98 and fit.residual < 1.3 * fit.chance


def test_the_likelihood_is_that_of_the_normal_distribution():
    graph = small_world(40)
    signal = draw(graph, low_pass(graph), 500, np.random.default_rng(0))
    fit = fit_filter(graph, signal, own_units=False)
    fitted = multivariate_normal(cov=np.linalg.matrix_power(dense_filter(graph, fit.taps), 2)).logpdf(signal).mean()
    independent = norm(scale=np.sqrt(np.square(signal).mean(axis=0))).logpdf(signal).sum(axis=1).mean()
    assert fit.log_likelihood == pytest.approx(fitted - independent, abs=1e-3)


def test_the_true_topology_is_likelier_than_one_with_a_link_more_or_less():
    graph = small_world(60)
    signal = draw(graph, low_pass(graph), 1500, np.random.default_rng(0))
    others = [Suspect("s", added=((0, 30),)), Suspect("s", removed=(next(iter(graph.edges)),))]
    best = fit_filter(graph, signal).log_likelihood
    assert all(fit_filter(changed(graph, other), signal).log_likelihood < best for other in others)


def test_the_wrong_graph_fits_badly():
    graph, rng = small_world(60), np.random.default_rng(0)
    signal = rng.standard_normal((1000, 60))
    signal[:, :15] += 2 * rng.standard_normal((1000, 1))
    assert fit_filter(graph, signal).explained < 0.9


def test_too_few_snapshots_are_refused():
    with pytest.raises(ValueError, match="there are 10"):
        fit_filter(small_world(20), np.random.default_rng(0).standard_normal((10, 20)))


def test_values_that_are_not_centred_are_refused():
    with pytest.raises(ValueError, match="around 0"):
        fit_filter(small_world(20), 5 + np.random.default_rng(0).standard_normal((100, 20)))
