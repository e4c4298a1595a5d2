"""Time series as SVG paths in a box of 1000 by 100, which the page stretches to fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Curve = NDArray[np.float64]

WIDTH, HEIGHT = 1000, 100
PADDING = 4
HEADROOM = 3
"""Evidence is cut off at this many thresholds, so that one large incident does not flatten the rest."""


@dataclass(frozen=True, slots=True)
class Axis:
    """Maps times onto the box's width."""

    start: float
    stop: float

    def x(self, times: ArrayLike) -> Curve:
        share = (np.asarray(times, float) - self.start) / (self.stop - self.start or 1)
        xs: Curve = np.round(WIDTH * np.clip(share, 0, 1), 1)
        return xs

    def band(self, start: float, stop: float | None) -> tuple[float, float]:
        """The left edge and width of a span of time, which may still be open."""
        left, right = self.x([start, self.stop if stop is None else stop]).tolist()
        return left, round(right - left, 1)


@dataclass(frozen=True, slots=True)
class EvidenceChart:
    axis: Axis
    evidence: str
    threshold: str
    top: float
    bands: list[tuple[float, float]]


@dataclass(frozen=True, slots=True)
class SignalChart:
    line: str
    low: float
    high: float


def evidence_chart(
    times: Curve, evidence: Curve, threshold: Curve, alarms: Iterable[tuple[float, float | None]]
) -> EvidenceChart | None:
    limits = threshold[np.isfinite(threshold)]
    if len(limits) < 2:
        return None
    axis, top = Axis(times[0], times[-1]), HEADROOM * max(float(np.median(limits)), 1)
    evidence_line, threshold_line = (_path(axis.x(times), np.clip(line / top, 0, 1)) for line in (evidence, threshold))
    return EvidenceChart(axis, evidence_line, threshold_line, top, [axis.band(*alarm) for alarm in alarms])


def signal_chart(axis: Axis, times: Curve, values: Curve) -> SignalChart | None:
    """Each node gets its own scale: it is the shapes that are compared."""
    present = values[np.isfinite(values)]
    if not len(present):
        return None
    low, high = float(present.min()), float(present.max())
    heights = (values - low) / (high - low) if high > low else values - low + 0.5
    return SignalChart(_path(axis.x(times), heights), low, high)


def _path(xs: Curve, heights: Curve) -> str:
    """A line that breaks where a value is missing. A value that stands alone becomes a dot."""
    ys = np.round(HEIGHT - PADDING - (HEIGHT - 2 * PADDING) * heights, 1)
    present = np.isfinite(ys)
    joined = np.append(False, present[:-1])
    points = zip(xs[present].tolist(), ys[present].tolist(), joined[present].tolist(), strict=True)
    return "".join(f"L{x:g} {y:g}" if goes_on else f"M{x:g} {y:g}h0" for x, y, goes_on in points)
