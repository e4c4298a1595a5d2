"""What happens in the demo, and when."""

from collections.abc import Iterator
from itertools import chain

from topowatchd.simulation import Incident, Simulator, backbone, random_incidents
from topowatchd.simulation.incidents import Kind

STREAM = "backbone"
PERIOD = 0.1
HISTORY = 2000
"""Ticks that are sent at once, so that the stream is ready when the live feed starts."""

OPENING = (
    Incident("path", ("lisbon", "madrid", "barcelona", "marseille", "milan"), HISTORY + 40, HISTORY + 500),
    Incident("link added", ("copenhagen", "warsaw"), HISTORY + 120, HISTORY + 600),
)


def incidents() -> Iterator[Incident]:
    """The opening, then one incident after another at random places."""
    kinds: tuple[Kind, ...] = ("path", "link lost", "path", "link added")
    later = random_incidents(backbone(), kinds, start=OPENING[-1].stop + 300, duration=400, pause=400)
    return chain(OPENING, later)


def simulator() -> Simulator:
    return Simulator(backbone(), "traffic", incidents(), period=PERIOD)
