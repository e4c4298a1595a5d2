"""Real time-series stores that hold a given history, and a front for them that misbehaves on request."""

import json
import os
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from support.prometheus import get
from support.requires import require
from support.waiting import free_port, wait_for
from topowatchd.simulation.ports import IF_MIB


def if_mib(polls, start, period, phase=lambda router: 0.0):
    """A simulator's polls as snmp_exporter's series: a list of times and values for each name with its labels."""
    series = {}
    for row, router, interface, readings in polls:
        labels, stamp = (
            f'{{job="snmp",instance="{router}.example.net",ifName="{interface}"}}',
            start + row * period + phase(router),
        )
        for role, reading in readings.items():
            series.setdefault(IF_MIB[role] + labels, []).append((stamp, reading))
    return series


def _lines(series):
    return (f"{name} {value} {stamp:.3f}\n" for name, samples in series.items() for stamp, value in samples)


class Store:
    def __init__(self, directory, command, url):
        self._directory, self._command, self.url = directory, command, url

    def start(self):
        with open(self._directory / "log", "ab") as log:
            self._process = subprocess.Popen(self._command, cwd=self._directory, stderr=log)

        def is_ready():
            assert self._process.poll() is None, (self._directory / "log").read_text()
            return get(f"{self.url}/api/v1/query?query=1")[0] == 200

        wait_for(is_ready, "the store to start")
        return self

    def kill(self):
        self._process.kill()
        self._process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()


def prometheus_with(directory, series, *flags, config=None):
    """$PROMETHEUS names another build to test with."""
    directory.mkdir()
    with open(directory / "history", "w") as file:
        file.writelines([*_lines(series), "# EOF\n"])
    backfill = "tsdb create-blocks-from --max-block-duration=500h openmetrics history data"
    if series:
        subprocess.run(
            [require("promtool", "prometheus"), *backfill.split()], cwd=directory, check=True, capture_output=True
        )
    (directory / "config.yml").write_text(json.dumps(config or {}))
    program, address = os.environ.get("PROMETHEUS") or require("prometheus", "prometheus"), f"127.0.0.1:{free_port()}"
    options = "--config.file=config.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"
    return Store(directory, [program, *options, *flags], f"http://{address}")


@contextmanager
def victoria_metrics_with(directory, series, *flags):
    directory.mkdir()
    program, address = require("victoria-metrics", "victoria-metrics"), f"127.0.0.1:{free_port()}"
    with Store(
        directory, [program, "-storageDataPath=data", f"-httpListenAddr={address}", *flags], f"http://{address}"
    ) as store:
        lines = (f"{name} {value} {stamp * 1000:.0f}\n" for name, samples in series.items() for stamp, value in samples)
        httpx.post(f"{store.url}/api/v1/import/prometheus", content="".join(lines), trust_env=False).raise_for_status()

        def holds_all():
            get(f"{store.url}/internal/force_flush")
            exported = get(f"{store.url}/api/v1/export?match[]=%7B__name__!%3D%22%22%7D")[1].splitlines()
            return sum(len(json.loads(line)["values"]) for line in exported) == sum(map(len, series.values()))

        wait_for(holds_all, "the import")
        yield store


class Front(ThreadingHTTPServer):
    """Passes requests on. Each of `troubles` spoils one reply that holds samples; `requests` has their headers."""

    def __init__(self, url, certificate=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.behind, self.troubles, self.requests = url, [], []
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The client may have given up."""


TROUBLES = ("warning", "isPartial", "cut short", "refused", "slow")


class _Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        status, body = get(self.server.behind + self.path)
        trouble = self.server.troubles.pop(0) if self.server.troubles and '"values"' in body else None
        if trouble in ("warning", "isPartial"):
            reply = json.loads(body) | (
                {"isPartial": True} if trouble == "isPartial" else {"warnings": ["a store is away"]}
            )
            reply["data"]["result"] = reply["data"]["result"][::2]
            body = json.dumps(reply)
        self.send_response({"refused": 429, "unauthorised": 401}.get(trouble, status or 502))
        self.end_headers()
        body = body.encode()
        # Slowly, but never so slowly that a single read would time out.
        for _ in range(100 * (trouble == "slow")):
            self.wfile.write(b" ")
            time.sleep(0.1)
        self.wfile.write(body[: len(body) // 2] if trouble == "cut short" else body)

    def log_message(self, *_):
        """Quiet."""
