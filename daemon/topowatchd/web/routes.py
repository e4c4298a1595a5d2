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
from topowatchd.web.condition import why_unhealthy, why_unready
from topowatchd.web.metrics import Scrape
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

    def get(self, target: str) -> Response:
        path, _, query = target.partition("?")
        if path == "/-/healthy":
            return _probe(why_unhealthy(self._view(), time.time()), "Healthy")
        if path == "/-/ready":
            return _probe(why_unready(self._view(), time.time()), "Ready")
        with self._rendering:
            return self._render(path, dict(parse_qsl(query)))

    def _render(self, path: str, query: Mapping[str, str]) -> Response:
        service, now = self._view(), time.time()
        if path == "/":
            return Response(status_page(service, now, query).encode(), content_type="text/html; charset=utf-8")
        if path == "/metrics":
            return Response(self._exposition.render(Scrape(service, now)), content_type=exposition.CONTENT_TYPE)
        if path == "/api/alarms":
            return _alarms(service, query)
        return Response(b"Not found. Try /, /metrics, /api/alarms, /-/healthy or /-/ready.\n", HTTPStatus.NOT_FOUND)


def _probe(fault: str, otherwise: str) -> Response:
    return Response(f"{fault or otherwise}\n".encode(), HTTPStatus.SERVICE_UNAVAILABLE if fault else HTTPStatus.OK)


def _alarms(service: ServiceView, query: Mapping[str, str]) -> Response:
    name, state = query.get("stream"), query.get("state")
    if query.keys() - {"stream", "state"} or state not in (None, "firing", "resolved"):
        return Response(b"The filters are stream=NAME and state=firing or state=resolved.\n", HTTPStatus.BAD_REQUEST)
    if name is not None and name not in service.streams:
        return Response(b"This daemon has no such stream.\n", HTTPStatus.NOT_FOUND)
    streams = [owned.stream for owned in service.streams.values() if owned.stream and name in (None, owned.name)]
    firing = [alarm for stream in streams for alarm in stream.open_alarms if state != "resolved"]
    resolved = [alarm for stream in streams for alarm in stream.recent_alarms if state != "firing"]
    firing.sort(key=lambda alarm: -alarm.fired_at)
    resolved.sort(key=lambda alarm: -(alarm.resolved_at or 0))
    records = [alarm.resolved or alarm.firing for alarm in [*firing, *resolved[:MAX_RESOLVED]]]
    return Response(msgspec.json.encode(records), content_type="application/json")
