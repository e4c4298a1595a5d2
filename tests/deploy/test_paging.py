"""From real Kafka through the daemon, Prometheus and Alertmanager to a webhook."""

import json
import time
from contextlib import closing, contextmanager
from itertools import pairwise

import networkx as nx
import yaml

from support.daemons import Daemon
from support.prometheus import alertmanager, get, prometheus, webhook
from support.waiting import free_port, wait_for
from topowatchd.config import load_config
from topowatchd.simulation import Incident, Simulator, backbone
from topowatchd.sources.kafka import KafkaTransport, Message

STREAM = "core & edge"
GRAPH = nx.relabel_nodes(backbone(), {"madrid": "<script>{{.}}"})
LASTING = Incident("path", ("lisbon", "<script>{{.}}", "barcelona", "marseille", "milan"), 1200, 1500, 0.9)
BRIEF = Incident("path", ("oslo", "stockholm", "helsinki", "riga", "warsaw"), 1350, 1420, 0.9)


def write_config(directory, broker, listen):
    nx.write_graphml(GRAPH, directory / "core.graphml")
    topic = broker.new_topic()
    settings = {
        "kafka": {"brokers": [broker.address], "group": topic, "alarm_topic": broker.new_topic()},
        "listen": listen,
        "streams": {STREAM: {"topic": topic, "topology": "core.graphml", "period": "1s", "detectors": ["path"]}},
    }
    (directory / "topowatch.yaml").write_text(yaml.safe_dump(settings))
    return directory / "topowatch.yaml"


@contextmanager
def feed(config):
    """Yields a function that sends the signal up to a given row."""
    simulator, start = Simulator(GRAPH, "path", [LASTING, BRIEF]), int(time.time()) - 2500

    def send_until(stop):
        times = range(start + simulator.tick, start + stop)
        rows = (dict(zip(GRAPH, row, strict=True)) for row in simulator.take(len(times)).tolist())
        records = (json.dumps({"time": at, "values": row}).encode() for at, row in zip(times, rows, strict=True))
        transport.send([Message(config.streams[STREAM].topic, STREAM.encode(), record) for record in records])

    with closing(KafkaTransport(config.kafka)) as transport:
        yield send_until


@contextmanager
def daemon(config_file, scraper):
    """Runs from when Prometheus has seen it ready until Prometheus has seen it gone."""
    with Daemon(config_file) as running:
        wait_for(lambda: running.get("/-/ready") and scraper.query("topowatch_stream_ready == 1"), "ready", 600)
        yield
        assert running.stop() == 0
    wait_for(lambda: scraper.query("up == 0"), "a failed scrape")


def test_each_planted_path_pages_once_and_names_its_nodes(broker, tmp_path):
    listen = f"127.0.0.1:{free_port()}"
    config_file = write_config(tmp_path, broker, listen)
    with (
        webhook() as (webhook_url, notified),
        alertmanager(tmp_path, webhook_url) as router,
        prometheus(tmp_path, listen, router) as scraper,
        feed(load_config(config_file)) as send_until,
    ):

        def pages(incident):
            return [alert for alert in notified if incident.is_placed_by(alert["labels"]["nodes"].split(", "))]

        send_until(LASTING.start)
        with daemon(config_file, scraper):
            send_until(LASTING.start + 100)
            [page] = wait_for(lambda: pages(LASTING), "the first page")
            labels, annotations = page["labels"], page["annotations"]
            assert (labels["alertname"], labels["severity"]) == ("TopowatchPathAlarm", "warning")
            assert annotations["summary"].startswith(f"{STREAM}: ") and " move together: " in annotations["summary"]
            assert "<script>{{.}}" in annotations["summary"]
            assert f'id="alarm-{labels["id"]}"' in get(annotations["link"])[1]

            links = wait_for(lambda: scraper.query(f'topowatch_alarm_link{{id="{labels["id"]}"}}'), "its links")
            named = {frozenset((link["source"], link["target"])) for link in links}
            assert len(named & set(map(frozenset, pairwise(LASTING.nodes)))) >= 2

        # Restarted in mid-incident. The second path then comes and goes in one burst of records.
        with daemon(config_file, scraper):
            wait_for(lambda: scraper.query(f'topowatch_alarm_open{{id="{labels["id"]}"}} == 1'), "the same alarm")
            send_until(2400)
            wait_for(lambda: pages(BRIEF), "the second page")
            wait_for(lambda: scraper.query("topowatch_alarms_active == 0"), "both alarms to end")

        assert [alert["status"] for alert in pages(LASTING) + pages(BRIEF)] == ["firing", "firing"]
