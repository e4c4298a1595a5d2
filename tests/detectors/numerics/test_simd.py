import numba
import numpy as np

from topowatch.numerics.simd import load, store, total


def test_vectors_agree_with_numpy():
    @numba.njit
    def combine(rows, out):
        a, b = load(rows, 0, 32), load(rows, 33, 32)
        store(out, 1, np.float32(2) * a + a * b - b)
        return total(a)

    rows, out = np.random.default_rng(0).random((3, 32), np.float32), np.zeros(34, np.float32)
    a, b = rows[0], rows.ravel()[33:65]
    np.testing.assert_allclose(combine(rows, out), a.sum(), rtol=1e-5)
    np.testing.assert_allclose(out, [0, *(2 * a + a * b - b), 0], atol=1e-6)
