"""Runs a drill. Each fault goes into a copy of the stream as it was at that moment, so none disturbs another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import cycle, islice

import numpy as np

from topowatchd.config.stream import StreamConfig
from topowatchd.drill.exercises import Exercise, Place, exercises
from topowatchd.drill.spool import Spool
from topowatchd.errors import InputError
from topowatchd.stream import Stream
from topowatchd.text.times import parse_time
from topowatchd.topology.slots import Slots

LEAST_TICKS = 64
_FEWEST, _MOST = 20, 100
"""Trials of each exercise. Places are tried again if there are few, and drawn if there are many."""
_VALUES_A_TRIAL = 500_000
"""On a larger network there are fewer, since each copies the whole stream."""
_BEFORE, _TYPICAL, _VALUES_AT_ONCE = 64, 32, 1_000_000


@dataclass
class Score:
    exercise: Exercise
    delays: list[int] = field(default_factory=list)
    """In ticks, of which the fault's first counts as one."""
    missed: list[Place] = field(default_factory=list)
    unseen: list[Place] = field(default_factory=list)
    """Missed too, because the fault changed no value that the stream gets."""
    misnamed: int = 0
    """Of those missed, how many raised some other alarm."""

    @property
    def tried(self) -> int:
        return len(self.delays) + len(self.missed) + len(self.unseen)


def drill(config: StreamConfig, slots: Slots, spool: Spool, on_progress: Callable[[float], None]) -> list[Score]:
    """The faults are spread over the second half of the history."""
    if len(spool) < LEAST_TICKS:
        raise InputError(f"a drill needs {LEAST_TICKS} ticks of history, and this has {len(spool)}")
    rng, config, middle = np.random.default_rng(0), config.for_snapshots(), len(spool) // 2
    spread = np.linspace(middle, len(spool) - 1, _TYPICAL).astype(int).tolist()
    typical = np.vstack([spool.read(row, row + 1, slots)[1] for row in spread])
    scores, trials = [Score(it) for it in exercises(slots, typical, rng)], list[tuple[int, Place, Score]]()
    for score in scores:
        exercise = score.exercise
        if not exercise.lacks and (last := len(spool) - exercise.ticks) < middle:
            score.exercise = exercise._replace(lacks=f"{2 * exercise.ticks} ticks")
        elif not exercise.lacks:
            count = max(min(len(exercise.places), _MOST, _VALUES_A_TRIAL // len(slots)), _FEWEST)
            rows = np.linspace(middle, last, count).astype(int).tolist()
            trials += zip(rows, islice(cycle(exercise.places), count), cycle([score]), strict=False)

    stream, fed = Stream("drill", config, slots), 0
    for done, (row, place, score) in enumerate(sorted(trials, key=lambda it: it[0])):
        while fed < row:
            ticks, values = spool.read(fed, min(row, fed + 1 + _VALUES_AT_ONCE // len(slots)), slots)
            stream.feed_ticks(ticks * config.period, values)
            fed += len(ticks)
        _try(stream, spool, row, place, score)
        on_progress((done + 1) / len(trials))
    return scores


def _try(stream: Stream, spool: Spool, row: int, place: Place, score: Score) -> None:
    ticks, values = spool.read(row, row + score.exercise.ticks, stream.slots)
    undisturbed, ports = values.copy(), slice(stream.slots.nodes, None)
    is_right = score.exercise.disturb(place, spool.read(row - _BEFORE, row, stream.slots)[1], values)
    given = slice(None) if np.isnan(undisturbed[:, ports]).all() else ports
    if np.allclose(values[:, given], undisturbed[:, given], rtol=1e-9, atol=0, equal_nan=True):
        score.unseen.append(place)
        return
    copy, period = Stream(stream.name, stream.config, stream.slots), stream.config.period
    copy.restore_state(stream.export_state())
    fired, start = False, 0
    # Most faults are diagnosed at once, and following them further would be most of the work.
    while start < len(ticks):
        part, start = slice(start, 2 * start + 2), 2 * start + 2
        for alarm in copy.feed_ticks(ticks[part] * period, values[part]).alarms:
            if alarm.state == "firing" and is_right(alarm):
                score.delays.append(int(np.searchsorted(ticks, parse_time(alarm.time) / period - 0.5)) + 1)
                return
            fired |= alarm.state == "firing"
    score.missed.append(place)
    score.misnamed += fired
