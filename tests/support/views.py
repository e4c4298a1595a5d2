"""Views made to order, for states that a running daemon reaches only slowly or by accident."""

import time
from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np

from topowatch.alarm import Readiness, Reading, Status
from topowatchd.formats.records import REASONS
from topowatchd.service.view import OwnedStream, Page, ServiceView
from topowatchd.simulation import backbone
from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.signals import Series, Signals
from topowatchd.stream.view import AlarmView, EvidencePoint, StreamView
from topowatchd.text.times import format_time
from topowatchd.topology.model import Topology

DETECTORS = ("path", "subgraph")
READINGS = dict.fromkeys(DETECTORS, Reading(3.0, 12.0))
WATCHING = Status(
    ready=True,
    reason="",
    learned_ticks=5000,
    warm_up_ticks=400,
    missing_share=0.0,
    readings=READINGS,
    detectors=dict.fromkeys(DETECTORS, Readiness("watching")),
)
LEARNING = Status(
    ready=False,
    reason="learning",
    learned_ticks=100,
    warm_up_ticks=400,
    missing_share=0.0,
    readings=READINGS,
    detectors=dict.fromkeys(DETECTORS, Readiness("learning", "learning")),
)
FIRED_AT = 1_700_000_000.0


def alarm_view(nodes, id="a1", *, detector="path", stream="core", fired_at=FIRED_AT, resolved=False):
    firing = AlarmRecord(
        id=id,
        stream=stream,
        detector=detector,
        state="firing",
        kind="coupling" if detector == "subgraph" else "correlation",
        severity="warning",
        at=tuple(nodes),
        effects=(),
        detail="",
        time=format_time(fired_at),
        since=format_time(fired_at - 200),
        nodes=tuple(nodes),
        links=tuple(pairwise(nodes)),
        evidence=20.0,
        threshold=12.0,
        summary=f"{', '.join(nodes)} move together",
    )
    values = np.random.default_rng(0).standard_normal((60, len(nodes[:12])), np.float32)
    signals = Signals(tuple(map(Series, nodes[:12])), fired_at + 10.0 * np.arange(-50, 10), values)
    if not resolved:
        return AlarmView(firing, fired_at, signals)
    ended = msgspec.structs.replace(firing, state="resolved", ending="recovered", time=format_time(fired_at + 60))
    return AlarmView(firing, fired_at, signals, ended, fired_at + 60)


def stream_view(name="core", graph=None, alarms=(), **fields):
    usual = {
        "period": 10.0,
        "budget_ticks": 60_480,
        "topology": Topology(backbone() if graph is None else graph),
        "status": WATCHING,
        "snapshots": 5000,
        "rejected": dict.fromkeys(REASONS, 0),
        "last_time": FIRED_AT + 90,
        "alarms_raised": {name: sum(alarm.firing.detector == name for alarm in alarms) for name in DETECTORS},
        "open_alarms": tuple(alarm for alarm in alarms if not alarm.resolved),
        "recent_alarms": tuple(alarm for alarm in alarms if alarm.resolved),
        "evidence": tuple(EvidencePoint(FIRED_AT + 10 * tick, READINGS) for tick in range(-50, 10)),
        "unknown_values": 0,
        "unknown_names": (),
        "wrong_clocks": {},
    }
    return StreamView(name=name, **usual | fields)


def owned(stream, **fields):
    pages = tuple(Page(alarm.firing, alarm.resolved_at) for alarm in (*stream.recent_alarms, *stream.open_alarms))
    usual = {"owned_since": time.time(), "last_snapshot": time.time(), "paging": pages}
    return OwnedStream(name=stream.name, detectors=DETECTORS, stream=stream, **usual | fields)


def current(stream, **fields):
    """As `owned`, with a last tick that has only just closed."""
    return owned(replace(stream, last_time=time.time()), **fields)


def failed(name, failure):
    return OwnedStream(name=name, detectors=DETECTORS, stream=None, failure=failure, owned_since=time.time())


def service_view(*streams, **fields):
    usual = {"started": time.time(), "heartbeat": time.time(), "connected": True}
    return ServiceView(streams={stream.name: stream for stream in streams}, **usual | fields)
