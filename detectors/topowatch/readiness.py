"""How a monitor is doing: which detectors can see, and how close each is to firing."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from topowatch.alarm import Readiness, Reading, Status
from topowatch.alarms.case import Case
from topowatch.alarms.mutes import Mutes
from topowatch.baseline.frame import Frame
from topowatch.baseline.timing import BLOCK, RECENT
from topowatch.budget.shares import Watch
from topowatch.graph.network import Network


def status_of(
    network: Network, frame: Frame, watches: Sequence[Watch], cases: Sequence[Case], mutes: Mutes, warm_up: int
) -> Status:
    """`cases` are those that are open."""
    readings, detectors = {}, {}
    for detector, group in groupby(sorted(watches, key=lambda it: it.detector), lambda it: it.detector):
        own = list(group)
        candidates = [*map(_reading, own), *(_open_reading(case) for case in cases if case.detector == detector)]
        readings[detector] = max(candidates, key=lambda reading: reading.evidence - reading.threshold)
        each = [_readiness(watch, network, frame, cases, warm_up) for watch in own]
        detectors[detector] = min(each, key=lambda it: ("blind", "learning", "watching", "idle").index(it.sight))
    unready = {detector: it.reason for detector, it in detectors.items() if not it.ready}
    return Status(
        ready=not unready,
        reason=_joined(unready, len(detectors)),
        learned_ticks=frame.ticks_with_data,
        missing_share=_missing_share(frame, mutes),
        readings=readings,
        warm_up_ticks=warm_up,
        capped=tuple(watch.detector for watch in watches if watch.scan.capped),
        detectors=detectors,
        down=tuple(cable for watch in watches for cable in watch.scan.dead_cables()),
    )


def _joined(reasons: dict[str, str], detectors: int) -> str:
    distinct = {reason: [name for name in reasons if reasons[name] == reason] for reason in reasons.values()}
    return "; ".join(
        reason if len(names) == detectors else f"{', '.join(names)}: {reason}" for reason, names in distinct.items()
    )


def _reading(watch: Watch) -> Reading:
    thresholds = watch.thresholds
    margins = np.fmax(thresholds.latest - thresholds.levels, -np.inf)
    test = int(margins.argmax())
    if margins[test] == -np.inf:
        return Reading(0.0, float(thresholds.floors.min()))
    return Reading(max(float(thresholds.latest[test]), 0.0), float(thresholds.levels[test]))


def _open_reading(case: Case) -> Reading:
    """An alarm's own place is covered, so its evidence would otherwise vanish from the chart."""
    growth = (max(case.score, 0) / case.first.score) ** 2 if case.first.score > 0 else 1
    return Reading(0.0 if case.excuse else case.first.evidence * growth, case.threshold)


def _readiness(watch: Watch, network: Network, frame: Frame, cases: Sequence[Case], warm_up: int) -> Readiness:
    thresholds, age = watch.thresholds, watch.age(frame)
    if frame.silent_ticks > RECENT:
        return Readiness("blind", f"no values for {frame.silent_ticks:,} ticks: all nodes are missing or muted")
    if own := watch.scan.readiness(frame, age):
        return own
    if (thresholds.latest - thresholds.levels > -np.inf).any():
        return Readiness("watching")
    if age <= (most := max(warm_up, 2 * RECENT) if watch.scan.reads_errors else 2 * RECENT):
        return Readiness("learning", f"warming up: {age} ticks learned, of at most {most}")
    present = ~np.isnan(frame.values)
    covered = network.mask(np.array([node for case in cases for node in case.nodes], np.intp))
    if not watch.scan.reads_errors:
        all_covered = covered[present.any(axis=0)].all()
        return Readiness("watching") if all_covered else Readiness("blind", "too few recent values to fill a window")
    together = (present[:, network.first] & present[:, network.second]).any(axis=0)
    if len(network.keys) and not together.any():
        return Readiness("blind", "no two neighbours have values at the same ticks")
    varied = frame.baseline.varied()
    usable = together & varied[network.first] & varied[network.second]
    if not usable.any():
        return Readiness("idle", "no two neighbours vary, so none can move together")
    near = network.mask(network.around(np.flatnonzero(covered)))
    if (near[network.first] | near[network.second])[usable].all():
        return Readiness("watching")
    if thresholds.levels.min() == np.inf:
        return Readiness("blind", f"too few neighbours have varied at the same ticks, in {age:,} ticks")
    return Readiness("blind", "too few recent values vary: they are missing, stuck or filled in")


def _missing_share(frame: Frame, mutes: Mutes) -> float:
    ticks = min(frame.tick, BLOCK)
    if not ticks:
        return 1.0
    missing = np.asarray(np.isnan(frame.recent(slice(None), ticks)).mean(axis=0))
    if mutes:
        missing = missing[~mutes.muted(frame.tick - ticks, frame.tick)]
    return float(missing.sum() / max(missing.size, 1))
