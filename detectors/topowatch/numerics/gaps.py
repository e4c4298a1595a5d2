"""Means and medians down the columns of rows with missing values. A column without any gives NaN, silently."""

import numpy as np

from topowatch.numerics.arrays import Floats


def mean_of(rows: Floats) -> Floats:
    present = rows == rows
    count = present.sum(axis=0)
    means: Floats = np.where(present, rows, 0).sum(axis=0) / np.where(count, count, np.nan)
    return means


def median_of(rows: Floats) -> Floats:
    if not len(rows):
        return np.full(rows.shape[1:], np.nan)
    ordered, count = np.sort(rows, axis=0), (rows == rows).sum(axis=0, keepdims=True)
    low, high = (np.take_along_axis(ordered, np.maximum(at, 0), 0)[0] for at in ((count - 1) // 2, count // 2))
    medians: Floats = (low + high) / 2
    return medians
