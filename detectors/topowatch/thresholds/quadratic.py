"""The tail of a weighted sum of chi-squares, by the saddlepoint approximation.

Matching moments fails at the probabilities that a budget needs, near 1e-9; this holds its relative error there.
"""

import numpy as np

from topowatch.arrays import Floats
from topowatch.kernels import kernel


@kernel
def quadratic_score(value: float, weights: Floats, degrees: Floats) -> float:
    """The z with P(sum(weights[k] chi2(degrees[k])) > value) = P(N(0, 1) > z). Weights may have either sign."""
    unit = np.abs(weights).max()
    weights, value = weights / unit, value / unit
    if (weights.min() >= 0 and value <= 0) or (weights.max() <= 0 and value >= 0):
        return -np.inf if weights.min() >= 0 else np.inf
    # The saddlepoint lies between the poles of the cumulant function; with no pole, the sum's range bounds it.
    far = degrees.sum() / max(abs(value), 1e-300)
    low = 0.5 / weights.min() if weights.min() < 0 else -far
    high = 0.5 / weights.max() if weights.max() > 0 else far
    point = 0.0
    for _step in range(200):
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
    cumulant = -0.5 * (degrees * np.log1p(-2 * point * weights)).sum()
    root = np.sign(point) * np.sqrt(max(2 * (point * value - cumulant), 0.0))
    if abs(root) < 1e-3:
        return float(root + 8 * (degrees * weights**3).sum() / (6 * curvature**1.5))
    return float(root + np.log(point * np.sqrt(curvature) / root) / root)
