"""Missing values, drawn from the model given the values that are present.

The inverse of a filter reaches far, so zeros in the gaps would correlate nodes several hops away. A draw from
the conditional distribution leaves the whitened signal exactly white.
"""

import numpy as np

from topowatch.numerics.arrays import Bools, Floats
from topowatch.subgraph.filters.model import FilterModel
from topowatch.subgraph.filters.spectrum import Operator

_MOST_STEPS = 400


def solve(operator: Operator, targets: Floats, scales: Floats, enough: Floats | float) -> tuple[Floats, Bools]:
    """Conjugate gradients on all columns at once, preconditioned by `scales`. Also returns which have converged.

    A column has, once a step takes no more than `enough` off its squared error in the operator's norm.
    """
    solution, residual = np.zeros_like(targets), targets.copy()
    direction = scales * residual
    size, moving = np.einsum("nt,nt->t", residual, direction), np.ones(targets.shape[1], bool)
    for _step in range(_MOST_STEPS):
        image = operator(direction)
        curvature = np.einsum("nt,nt->t", direction, image)
        step = np.divide(size, curvature, out=np.zeros_like(size), where=moving & (curvature > 0))
        solution += step * direction
        if not (moving := step * size > enough).any():
            break
        residual -= step * image
        scaled = scales * residual
        size, before = np.einsum("nt,nt->t", residual, scaled), size
        direction = scaled + np.divide(size, before, out=np.zeros_like(size), where=moving) * direction
    return solution, ~moving


def fill_gaps(model: FilterModel, signal: Floats, missing: Bools, seed: int) -> tuple[Floats, Bools]:
    """Complete a signal that is 0 where `missing`. Also returns the columns for which that has worked."""
    usable = missing.mean(axis=0) <= 0.75
    if not (missing := missing & usable).any():
        return signal, usable
    noise = np.random.default_rng(seed).standard_normal(signal.shape, np.float32)
    fill, converged = solve(
        lambda columns: missing * model.whiten(model.whiten(columns)),
        missing * model.whiten(noise - model.whiten(signal)),
        (1 / model.precisions[:, None]).astype(signal.dtype),
        1e-4 * missing.sum(axis=0),
    )
    return signal + fill, usable & converged
