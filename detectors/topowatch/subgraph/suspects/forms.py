"""Statistics (5) and (8) as quadratic forms in the whitened signal w = H0^-1 x, with their laws.

Under the suspect w = T w' with T = H0^-1 (H0 + H1). Then (5) is w' (I - (T T')^-1) w, and (8) is w' (T - I) w.
With the same taps and a few changed links, T - I has low rank, and all of this happens in a small subspace.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.quadratic import Law
from topowatch.subgraph.filters.model import FilterModel, estimated_law
from topowatch.subgraph.filters.operator import Matrix, polynomial, unit_columns
from topowatch.subgraph.filters.spectrum import Operator, signs
from topowatch.subgraph.limits import DENSE_UP_TO, SUBGRAPH_BLOCK
from topowatch.subgraph.suspects.change import Rewiring

_MOST_NODES = 2048
_NEGLIGIBLE = 1e-6
"""The share of a form's weight that a stream may ignore, for the sake of reading few nodes."""


class Form(NamedTuple):
    nodes: Ints
    leverage: Floats
    """How much each of the nodes matters; adds up to 1."""
    values: Callable[[Floats], Floats]
    """The statistic for each column of the whitened signal at `nodes`."""
    law: Law
    """Under the null."""
    expected: float
    """Its mean under the suspect."""


def _dense_form(change: Rewiring, nodes: Ints, basis: Floats, square: Floats, cross: Floats, trim: bool) -> Form:
    """`square` and `cross` are T T' and T in an orthonormal `basis`, outside which T is the identity."""
    identity = np.eye(len(square))
    if change.suspect.test == "neyman-pearson":
        # A changed filter that is singular would give an infinite weight.
        matrix = identity - np.linalg.inv(square + 1e-14 * np.trace(square) * identity)
    else:
        matrix = (cross + cross.T) / 2 - identity
    weights, turn = np.linalg.eigh(matrix)
    kept = np.abs(weights) >= 1e-11 * np.abs(weights).max()
    weights, vectors = weights[kept], basis @ turn[:, kept]
    leverage = vectors**2 @ np.abs(weights) + 1e-300
    if trim:
        order = np.argsort(-leverage, kind="stable")[:_MOST_NODES]
        rows = order[: np.searchsorted(np.cumsum(leverage[order]), (1 - _NEGLIGIBLE) * leverage.sum()) + 1]
        # What is left is diagonalised anew, so that its law stays exact.
        basis, triangle = np.linalg.qr(vectors[rows])
        weights, turn = np.linalg.eigh(triangle * weights @ triangle.T)
        nodes, leverage, vectors = nodes[rows], leverage[rows], basis @ turn

    def values(white: Floats) -> Floats:
        return np.asarray(weights @ np.square(vectors.T @ white))

    return Form(nodes, leverage / leverage.sum(), values, Law.exact(weights), float(np.vdot(matrix, square)))


def _span(columns: Floats) -> Floats:
    """An orthonormal basis. Only the rows in use are factorised."""
    rows = np.flatnonzero(columns.any(axis=1))
    lengths = np.linalg.norm(columns[rows], axis=0)
    part = orth(columns[rows][:, lengths > 0] / lengths[lengths > 0], 1e-11)
    basis = np.zeros((len(columns), part.shape[1]))
    basis[rows] = part
    return basis


def low_rank_form(
    change: Rewiring, shift: Matrix, taps: Sequence[float] | Floats, solve: Operator, inverse: bool, trim: bool
) -> Form:
    """For the same taps before and after. They are those of H, or if `inverse` of H^-1; `solve` undoes them."""
    size, changed = shift.shape[0], change.matrix
    # The shifts differ only in the ends' rows and columns, and each further tap moves that one hop.
    ends = unit_columns(size, change.nodes).toarray()
    layers = [_span(change.difference @ np.hstack([ends, change.difference @ ends]))]
    while len(layers) < len(taps) - 1:
        layers.append(shift @ layers[-1])
    reach = _span(np.hstack(layers))
    difference = reach.T @ (polynomial(changed, taps, reach) - polynomial(shift, taps, reach))
    undone = solve(reach)
    basis = _span(np.hstack([reach, undone]))
    transfer = np.eye(basis.shape[1]) + (basis.T @ undone) @ difference @ (reach.T @ basis)
    if inverse:
        transfer = np.linalg.pinv(transfer.T)
    return _dense_form(change, np.arange(size), basis, transfer @ transfer.T, transfer, trim)


def _operator_form(change: Rewiring, model: FilterModel, changed: FilterModel) -> Form:
    """Other taps change every eigenvalue. On a large graph the form is applied by filtering, and its law estimated."""

    def form(white: Floats) -> Floats:
        if change.suspect.test == "neyman-pearson":
            return white - model.colour(changed.whiten(changed.whiten(model.colour(white))))
        return (model.whiten(changed.colour(white)) + changed.colour(model.whiten(white))) / 2 - white

    def values(white: Floats) -> Floats:
        return np.asarray(np.einsum("nt,nt->t", white, form(white), dtype=float))

    size = model.size
    expected = float(values(model.whiten(changed.colour(signs(size, SUBGRAPH_BLOCK)))).mean())
    return Form(np.arange(size), np.full(size, 1 / size), values, estimated_law(form, size), expected)


def known_form(change: Rewiring, model: FilterModel, trim: bool) -> Form:
    taps = tuple(change.suspect.taps or model.taps)
    if taps == model.taps and not model.sampled:
        return low_rank_form(change, model.matrix, taps, model.whiten, False, trim)
    if model.size > DENSE_UP_TO:
        return _operator_form(change, model, FilterModel(change.matrix, taps))
    before = model.columns(model.observed)
    after = polynomial(change.matrix, taps, unit_columns(model.matrix.shape[0], model.observed))
    square, cross = (model.whiten(model.whiten((after.T @ other).toarray()).T) for other in (after, before))
    if np.abs(square - np.eye(model.size)).max() < 1e-9:
        raise ValueError(f"suspect {change.suspect.name!r} changes nothing at the nodes that are tested")
    return _dense_form(change, model.observed, np.eye(model.size), square, cross, trim=False)
