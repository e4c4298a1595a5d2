"""One real Prometheus scrapes the routers, is the daemon's source, scrapes the daemon, and pages."""

import json
import signal
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import networkx as nx
import yaml

from support.daemons import Daemon
from support.prometheus import DEPLOY, alertmanager, webhook
from support.stores import prometheus_with
from support.waiting import free_port, wait_for
from topowatchd.simulation import cables_for
from topowatchd.simulation.files import write_cables

CABLES = cables_for(nx.relabel_nodes(nx.cycle_graph(3), "r{}".format))
PERIOD = 0.5


@contextmanager
def exporter():
    """Yields its address, and a dict in which a port's entry is the time at which it died."""
    died, began = {}, time.time()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            now, ports = time.time(), [end for cable in CABLES for end in (cable[:2], cable[2:])]
            counts = {port: round(1e8 * (died.get(port, now) - began)) for port in ports}
            lines = (
                f'ifHCOutOctets{{router="{a}",ifName="{b}"}} {n} {now * 1000:.0f}\n' for (a, b), n in counts.items()
            )
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write("".join(lines).encode())

        def log_message(self, *_):
            """Quiet."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", died
        finally:
            server.shutdown()


def scraping(targets, router):
    jobs = [{"job_name": job, "static_configs": [{"targets": [target]}]} for job, target in targets.items()]
    return {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "1s"},
        "rule_files": [str(DEPLOY / "prometheus/alerts.yml")],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [router]}]}]},
        "scrape_configs": jobs,
    }


def test_a_cut_pages_once_though_the_daemon_and_then_prometheus_are_killed(tmp_path):
    listen, config_file = f"127.0.0.1:{free_port()}", tmp_path / "topowatch.yaml"
    write_cables(tmp_path / "cables.csv", CABLES)
    stream = {"topology": "cables.csv", "period": PERIOD, "lateness": "2s", "signal_on": "links", "device": "{router}"}
    with (
        exporter() as (routers, died),
        webhook() as (webhook_url, notified),
        alertmanager(tmp_path, webhook_url) as router,
        prometheus_with(
            tmp_path / "store", {}, config=scraping({"snmp": routers, "topowatch": listen}, router)
        ) as store,
    ):
        settings = {"prometheus": {"url": store.url}, "listen": listen, "backfill": "10m", "streams": {"net": stream}}
        config_file.write_text(yaml.safe_dump(settings | {"state": {"checkpoint_every": "2s"}}))

        def is_past(daemon, moment):
            return daemon.metric("last_tick_timestamp_seconds").get("net", 0) > moment

        with Daemon(config_file) as daemon:
            wait_for(lambda: daemon.metric("snapshots_total").get("net", 0) >= 14, "the first scrapes", 120)
            daemon.stop(signal.SIGKILL)
        died |= dict.fromkeys((CABLES[-1][:2], CABLES[-1][2:]), time.time())
        with Daemon(config_file) as daemon:
            wait_for(lambda: notified, "the page", 120)
            store.kill()
            wait_for(lambda: daemon.metric("prometheus_up") == {None: 0}, "the outage to show")
            store.start()
            back = time.time()
            wait_for(lambda: is_past(daemon, back + 7), "the daemon to catch up", 120)
            assert "/api/v1/" not in daemon.log
            [alarm] = json.loads(daemon.get("/api/alarms"))

    assert (alarm["kind"], alarm["state"], set(alarm["at"])) == ("down", "firing", set(CABLES[-1][::2]))
    assert [(it["status"], it["annotations"]["summary"]) for it in notified] == [("firing", f"net: {alarm['summary']}")]
