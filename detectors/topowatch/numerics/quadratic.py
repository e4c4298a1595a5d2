"""The tail of a weighted sum of chi-squares, by the saddlepoint approximation.

Matching moments fails at the probabilities that a budget needs, near 1e-9; this holds its relative error there.
"""

from math import copysign, inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from topowatch.numerics.arrays import Floats
from topowatch.numerics.kernels import kernel

_LARGEST_SCORE = 1e6


@kernel
def _saddlepoint_score(value: float, weights: Floats, degrees: Floats) -> float:
    """The z with P(sum(weights[k] chi2(degrees[k])) > value) = P(N(0, 1) > z). Weights may have either sign."""
    least, most, freedom = 0.0, 0.0, 0.0
    for k in range(len(weights)):
        least, most, freedom = min(least, weights[k]), max(most, weights[k]), freedom + degrees[k]
    if most == 0 and value >= 0:
        return inf if least < 0 or value > 0 else 0.0
    if least == 0 and value <= 0:
        return -inf
    # The saddlepoint lies between the poles of the cumulant function; with no pole, the sum's range bounds it.
    far = freedom / max(abs(value), 1e-100)
    low, high, point = 0.5 / least if least < 0 else -far, 0.5 / most if most > 0 else far, 0.0
    for _step in range(400):
        slope, curvature = -value, 0.0
        for k in range(len(weights)):
            tilted = weights[k] / (1 - 2 * point * weights[k])
            slope, curvature = slope + degrees[k] * tilted, curvature + 2 * degrees[k] * tilted * tilted
        if slope * slope < 1e-18 * curvature:
            break
        low, high = (point, high) if slope < 0 else (low, point)
        point -= slope / curvature
        if not low < point < high:
            point = (low + high) / 2
    cumulant, skewness, kurtosis = 0.0, 0.0, 0.0
    for k in range(len(weights)):
        tilted = weights[k] / (1 - 2 * point * weights[k]) / sqrt(curvature)
        cumulant -= 0.5 * degrees[k] * log1p(-2 * point * weights[k])
        skewness += 8 * degrees[k] * tilted * tilted * tilted
        kurtosis += 48 * degrees[k] * tilted * tilted * tilted * tilted
    root, wald = copysign(sqrt(max(2 * (point * value - cumulant), 0.0)), point), point * sqrt(curvature)
    if abs(root) < 1e-3:
        return root + skewness / 6
    # Daniels' second-order term matters when one weight dominates. Near the mean it is lost in rounding.
    second = kurtosis / 8 - 5 * skewness * skewness / 24 - skewness / (2 * wald) - 1 / (wald * wald)
    second = (second + wald / (root * root * root)) * min(max(abs(root) - 0.5, 0.0), 1.0)
    return root + (log(wald / root) - max(min(second, 0.3), -0.3)) / root


class Law(NamedTuple):
    """The distribution of a quadratic form in one snapshot of white noise: sum(weights[k] chi2(degrees[k]))."""

    weights: Floats
    degrees: Floats
    mean: float
    slack: float = 0.0
    """For an estimated law, a bound on the error of `mean`. It adds up over snapshots, which noise does not."""

    @staticmethod
    def exact(weights: Floats, degrees: Floats | None = None) -> "Law":
        degrees = np.ones(len(weights)) if degrees is None else degrees
        return Law(np.array(weights, float), np.array(degrees, float), float(weights @ degrees))

    @property
    def deviation(self) -> float:
        return sqrt(2 * float(self.weights**2 @ self.degrees))

    def score(self, value: float, snapshots: float = 1) -> float:
        """A sum over independent snapshots, as the standard normal score with the same upper tail."""
        if self.slack:
            excess = value - snapshots * self.mean
            # The estimated variance is good to a few percent, too.
            excess = copysign(max(abs(excess) - snapshots * self.slack, 0), excess) / 1.02
            value = snapshots * float(self.weights @ self.degrees) + excess
        score = _saddlepoint_score(float(value), self.weights, self.degrees * snapshots)
        return min(max(score, -_LARGEST_SCORE), _LARGEST_SCORE)

    def threshold(self, probability: float, snapshots: float = 1) -> float:
        """The value that a sum over independent snapshots exceeds with this probability."""
        if not 0 < probability < 1 or not snapshots > 0:
            raise ValueError("a threshold needs a probability between 0 and 1, and at least one snapshot")
        wanted, centre = -float(ndtri(probability)), snapshots * self.mean
        reach = (wanted**2 + 10) * self.deviation * sqrt(max(snapshots, 1)) + snapshots * self.slack
        if not reach:
            return centre
        return brentq(lambda it: self.score(it, snapshots) - wanted, centre - reach, centre + reach, xtol=1e-30 * reach)
