"""What each address answers. Everything is read-only, and made from one immutable view."""

import threading
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl

import msgspec

from topowatchd.service.view import ServiceView
from topowatchd.web import exposition
from topowatchd.web.alarm_filter import AlarmFilter
from topowatchd.web.condition import why_unhealthy, why_unready
from topowatchd.web.metrics import Scrape
from topowatchd.web.page.atlas import Atlases
from topowatchd.web.page.render import status_page

MAX_RESOLVED = 1000


class Response(NamedTuple):
    body: bytes
    status: HTTPStatus = HTTPStatus.OK
    content_type: str = "text/plain; charset=utf-8"


class Endpoints:
    def __init__(self, view: Callable[[], ServiceView]) -> None:
        self._view = view
        self._exposition = exposition.Exposition()
        # One answer is made at a time, so that a crowd of clients is one rival for the interpreter, not many.
        # Sending happens outside the lock.
        self._rendering = threading.Lock()
        # The first map of a large network takes seconds, for which no scrape should wait.
        self._mapping = threading.Lock()
        self._atlases = Atlases()

    def get(self, target: str) -> Response:
        path, _, query_text = target.partition("?")
        if path == "/-/healthy":
            return _probe(why_unhealthy(self._view(), time.time()), "Healthy")
        if path == "/-/ready":
            return _probe(why_unready(self._view(), time.time()), "Ready")
        query = dict(parse_qsl(query_text))
        if path == "/" and "map" in query:
            return self._map(query)
        with self._rendering:
            return self._render(path, query)

    def _map(self, query: Mapping[str, str]) -> Response:
        owned = self._view().streams.get(query.get("stream", ""))
        with self._rendering:
            atlas = self._atlases.of(owned.stream) if owned and owned.stream else None
        with self._mapping:
            if atlas is None or atlas.version != query["map"]:
                return Response(b"There is no such map.\n", HTTPStatus.NOT_FOUND)
            return _json(atlas.whole._asdict())

    def _render(self, path: str, query: Mapping[str, str]) -> Response:
        service, now = self._view(), time.time()
        if path == "/":
            self._atlases.keep(service.streams)
            page = status_page(service, now, query, self._atlases)
            return Response(page.encode(), content_type="text/html; charset=utf-8")
        if path == "/metrics":
            return Response(self._exposition.render(Scrape(service, now)), content_type=exposition.CONTENT_TYPE)
        if path == "/api/alarms":
            return _alarms(service, query, now)
        return Response(b"Not found. Try /, /metrics, /api/alarms, /-/healthy or /-/ready.\n", HTTPStatus.NOT_FOUND)


def _probe(fault: str, otherwise: str) -> Response:
    return Response(f"{fault or otherwise}\n".encode(), HTTPStatus.SERVICE_UNAVAILABLE if fault else HTTPStatus.OK)


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), content_type="application/json")


def _alarms(service: ServiceView, query: Mapping[str, str], now: float) -> Response:
    try:
        wanted = AlarmFilter.parse(query, now)
    except ValueError as error:
        return Response(f"{error}\n".encode(), HTTPStatus.BAD_REQUEST)
    if (name := query.get("stream")) is not None and name not in service.streams:
        return Response(b"This daemon has no such stream.\n", HTTPStatus.NOT_FOUND)
    streams = [owned.stream for owned in service.streams.values() if owned.stream and name in (None, owned.name)]
    if place := wanted.unknown_place(streams):
        return Response(f"No router, node or port here is called {place!r}.\n".encode(), HTTPStatus.NOT_FOUND)
    firing = [alarm for stream in streams for alarm in stream.open_alarms if wanted.admits(alarm)]
    resolved = [alarm for stream in streams for alarm in stream.recent_alarms if wanted.admits(alarm)]
    firing.sort(key=lambda alarm: -alarm.fired_at)
    resolved.sort(key=lambda alarm: -(alarm.resolved_at or 0))
    return _json([alarm.resolved or alarm.firing for alarm in [*firing, *resolved[:MAX_RESOLVED]]])
