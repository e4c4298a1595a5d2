import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import ndtri
from scipy.stats import binom, chi2

from support.graph_filters import dense_filter, draw, low_pass, small_world
from topowatch.numerics.quadratic import Law
from topowatch.subgraph import GraphFilter, Suspect, fit_filter

GRAPH = small_world(50)
TAPS = low_pass(GRAPH)
SUSPECT = Suspect("s", added=((0, 25),))


def integrated_tail(value, weights, degrees):
    """P(sum > value), by inverting the moment generating function along a line to the right of 0."""
    scale = np.abs(weights).max()
    weights, value = weights / scale, value / scale

    def cumulant(at):
        return -0.5 * degrees @ np.log(1 - 2 * at * weights + 0j)

    pole = 0.5 / weights.max() if weights.max() > 0 else 1e3 * degrees.sum() / abs(value)
    line = brentq(lambda at: degrees @ (weights / (1 - 2 * at * weights)) - value, 1e-12, pole * (1 - 1e-12))
    width = (2 * degrees @ (weights / (1 - 2 * line * weights)) ** 2) ** -0.5

    def integrand(step):
        # Bending the line makes exp(-at * value) fall; with many degrees of freedom the rest falls by itself.
        direction = 1j + (0.3 * np.sign(value) if degrees.sum() < 60 else 0)
        at = line + direction * width * step
        return (np.exp(cumulant(at) - cumulant(line) - (at - line) * value) / at * direction * width).imag

    return quad(integrand, 0, np.inf, limit=500)[0] / np.pi * np.exp(cumulant(line).real - line * value)


@pytest.mark.parametrize("degrees", [1, 3, 500])
def test_the_reference_integral_agrees_with_the_chi_square_law(degrees):
    assert integrated_tail(chi2.isf(1e-9, degrees), np.ones(1), np.array([degrees])) / 1e-9 == pytest.approx(1, 1e-5)


def laws():
    usual = GraphFilter(GRAPH, TAPS)
    yield from (usual.neyman_pearson(SUSPECT).law, usual.locally_most_powerful(SUSPECT).law, usual.blind().law)
    for weights in ([1.0], [1, -1], [1, 0.5, 0.01], [1e-9, -3e-9, 2e-10], [5, *[0.1] * 40]):
        yield Law.exact(np.array(weights))


@pytest.mark.parametrize("snapshots", [1, 4, 256])
@pytest.mark.parametrize("probability", [1e-3, 1e-6, 1e-9])
def test_both_tails_are_within_a_tenth_of_numerical_integration(probability, snapshots):
    for law in laws():
        for sign in (1, -1):
            weights = sign * law.weights
            threshold = Law.exact(weights).threshold(probability, snapshots)
            tail = integrated_tail(threshold, weights, law.degrees * snapshots)
            assert tail / probability == pytest.approx(1, abs=0.1), weights


def test_the_score_rises_with_the_value():
    for law in laws():
        scores = [law.score(value) for value in law.mean + law.deviation * np.linspace(-5, 30, 701)]
        assert (np.diff(scores) >= 0).all()


def assert_rate(exceeded, probability, exact=True):
    low, high = binom.interval(0.9999, len(exceeded), probability)
    assert low * exact <= exceeded.sum() <= high


@pytest.mark.parametrize("fitted", [False, True])
def test_simulated_false_alarms_match_the_thresholds_with_true_or_fitted_taps(fitted):
    rng = np.random.default_rng(0)
    taps = fit_filter(GRAPH, draw(GRAPH, TAPS, 8000, rng), own_units=False).taps if fitted else TAPS
    usual, signal = GraphFilter(GRAPH, taps), draw(GRAPH, TAPS, 80_000, rng)
    for test in (usual.neyman_pearson(SUSPECT), usual.locally_most_powerful(SUSPECT), usual.blind()):
        values = test.statistic(signal)
        assert_rate(values > test.threshold(1e-3), 1e-3)
        assert_rate(values < test.threshold(1 - 1e-3), 1e-3)
        assert_rate(values.reshape(-1, 8).sum(axis=1) > test.threshold(1e-2, 8), 1e-2)


def test_an_estimated_spectrum_errs_on_the_safe_side_however_long_the_window():
    graph = small_world(700)
    taps = low_pass(graph)
    blind = GraphFilter(graph, taps).blind()
    exact = Law.exact(np.linalg.eigvalsh(dense_filter(graph, taps)) ** -2 / 2)
    for snapshots in (1, 256, 2048):
        for probability in (1e-3, 1e-9):
            wanted = -ndtri(probability)
            assert wanted < exact.score(blind.threshold(probability, snapshots), snapshots) < wanted + 4
            assert wanted < -exact.score(blind.threshold(1 - probability, snapshots), snapshots) < wanted + 4
    values = blind.statistic(draw(graph, taps, 3000, np.random.default_rng(0)))
    assert_rate(values > blind.threshold(0.02), 0.02)


def test_a_threshold_needs_a_probability():
    with pytest.raises(ValueError, match="between 0 and 1"):
        Law.exact(np.ones(2)).threshold(0)
