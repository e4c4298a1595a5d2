"""Real Prometheus and Alertmanager on loopback, running the project's own rules and route, only faster."""

import json
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import yaml

from support.requires import require
from support.waiting import free_port, wait_for

DEPLOY = Path(__file__).parents[2] / "deploy"


def get(url):
    """The status and body; status 0 if nothing answers."""
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


class Prometheus:
    def __init__(self, url):
        self.url = url

    def ask(self, endpoint, **parameters):
        status, body = get(f"{self.url}/api/v1/{endpoint}?{urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    def query(self, expression):
        """The labels of each series in the answer."""
        return [series["metric"] for series in self.ask("query", query=expression)["result"]]


@contextmanager
def _server(program, directory, config, *flags):
    directory.mkdir()
    (directory / "config.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [program, "--config.file=config.yml", f"--web.listen-address={address}", *flags]
    with open(directory / "log", "wb") as log, subprocess.Popen(command, cwd=directory, stderr=log) as process:

        def is_ready():
            assert process.poll() is None, (directory / "log").read_text()
            return get(f"http://{address}/-/ready")[0] == 200

        try:
            wait_for(is_ready, f"{program} to start")
            yield address
        finally:
            process.kill()


@contextmanager
def prometheus(directory, target, alertmanager=None):
    program = require("prometheus", "prometheus")
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [target]}]
    if alertmanager:
        config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]}
    with _server(program, directory / "prometheus", config, "--storage.tsdb.path=data") as address:
        yield Prometheus(f"http://{address}")


@contextmanager
def alertmanager(directory, webhook_url):
    program = require("prometheus-alertmanager", "prometheus-alertmanager")
    config = yaml.safe_load((DEPLOY / "prometheus/alertmanager.yml").read_text())
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    config["receivers"][0]["webhook_configs"][0]["url"] = webhook_url
    flags = "--storage.path=data", "--cluster.listen-address="
    with _server(program, directory / "alertmanager", config, *flags) as address:
        yield address


@contextmanager
def webhook():
    """Yields its address and the list of alerts that it has been sent."""
    alerts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            alerts.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", alerts
        finally:
            server.shutdown()
