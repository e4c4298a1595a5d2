"""The HTTP server. It runs on threads of its own and shares no lock with detection."""

import gzip
import logging
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from topowatchd.errors import InputError
from topowatchd.service.view import ServiceView
from topowatchd.web.page.render import CONTENT_SECURITY_POLICY
from topowatchd.web.routes import Endpoints

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 64
PATIENCE_SECONDS = 20


@contextmanager
def serve(listen: str, view: Callable[[], ServiceView]) -> Iterator[str]:
    """Answer on `listen`, which is HOST:PORT, and yield the status page's address. Port 0 takes a free one."""
    host, _, port = listen.rpartition(":")
    try:
        server = _Server(host.strip("[]"), int(port), Endpoints(view))
    except OSError as error:
        raise InputError(f"cannot listen on {listen}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="http", daemon=True).start()
        try:
            yield f"http://{host}:{server.socket.getsockname()[1]}/"
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    """Past `MAX_CONNECTIONS` the oldest is dropped, so stuck clients neither pile up nor lock a scrape out."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 2 * MAX_CONNECTIONS

    def __init__(self, host: str, port: int, routes: Endpoints) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.routes = routes
        self._clients: list[socket.socket] = []
        super().__init__((host, port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._clients = [client for client in self._clients if client.fileno() >= 0] + [request]
        if len(self._clients) > MAX_CONNECTIONS:
            with suppress(OSError):
                self._clients.pop(0).shutdown(socket.SHUT_RDWR)
        super().process_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # A client that hangs up is not news.
            log.exception("An HTTP request failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = PATIENCE_SECONDS

    def do_GET(self) -> None:
        body, status, content_type = self.server.routes.get(self.path)
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        # The page comes anew every two seconds, perhaps to a phone.
        if content_type.startswith(("text/html", "application/json")) and "gzip" in self.headers.get(
            "Accept-Encoding", ""
        ):
            body = gzip.compress(body, compresslevel=3)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        return "topowatch"

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes would drown the alarms in the log."""
