"""What `replay --drill` tells a person."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median_high

from topowatch.wording import listed
from topowatchd.drill.trials import Score
from topowatchd.text.times import format_duration

_PLACES_NAMED = 12


def summarise_drill(scores: Sequence[Score], period: float) -> Iterator[str]:
    yield "Drill: each fault was put into the second half of this history, at one place and time after another."
    for score in scores:
        exercise = score.exercise
        if not score.tried:
            yield f"{exercise.title}: not tried; it needs {exercise.lacks or 'a place with traffic'}."
            continue
        line = f"{exercise.title}: {len(score.delays)} of {score.tried} diagnosed within {exercise.ticks} ticks"
        if score.delays:
            usual = median_high(score.delays)
            line += (
                f", usually in tick {usual} ({format_duration(usual * period)}), at worst in tick {max(score.delays)}"
            )
        yield line + (f"; {score.misnamed} more raised another alarm." if score.misnamed else ".")
        for what, places in (("Missed at", score.missed), ("Missed for lack of data or traffic at", score.unseen)):
            if names := [exercise.joint.join(place) for place, _ in Counter(places).most_common()]:
                yield f"  {what} {listed(names, most=_PLACES_NAMED)}."
        if (untried := len(exercise.places) - score.tried) > 0:
            yield f"  {untried:,} more places were not tried."
