"""From SNMP agents through real Telegraf, Kafka, the daemon, Prometheus and Alertmanager to a webhook.

The configs are the manual's, with loopback addresses and a poll every second.
"""

import json
import os
import re
import subprocess
from contextlib import contextmanager

import yaml

from support.daemons import Daemon
from support.manual import blocks
from support.prometheus import alertmanager, prometheus, webhook
from support.requires import require
from support.snmp import COMMUNITY, snmp_agents
from support.waiting import free_port, wait_for

CABLES = [
    ("ams", "Ethernet1", "fra", "Ethernet1"),
    ("fra", "Ethernet2", "par", "Ethernet1"),
    ("par", "Ethernet2", "ams", "Ethernet2"),
]


def documented(language):
    return blocks("connect/kafka.md", language)[0]


@contextmanager
def telegraf(directory, agents, broker, topic):
    program = require("telegraf", how="make telegraf")
    config = documented("toml").replace("localhost:9092", broker.address).replace('"telegraf"', f'"{topic}"')
    for router, address in agents.addresses.items():
        config = config.replace(f"{router}:161", address)
    assert len(re.findall(r"udp://127\.", config)) == config.count("udp://")
    (directory / "telegraf.conf").write_text(re.sub(r'interval = "\d+s"', 'interval = "1s"', config))
    command, environment = [program, "--config", "telegraf.conf"], os.environ | {"SNMP_COMMUNITY": COMMUNITY}
    with subprocess.Popen(command, cwd=directory, env=environment) as process:
        try:
            yield
        finally:
            process.kill()


def write_config(directory, agents, broker, topic, listen):
    (directory / "lldp.csv").write_text(
        "\n".join(map(",".join, [("device", "interface", "peer", "peer_interface"), *CABLES]))
    )
    config = yaml.safe_load(documented("yaml"))
    names = {address.partition(":")[0]: router for router, address in agents.addresses.items()}
    config["streams"]["backbone"] |= {"topic": topic, "period": "1s", "lateness": "3s", "rename": names}
    config |= {
        "kafka": {"brokers": [broker.address], "group": topic, "alarm_topic": broker.new_topic()},
        "listen": listen,
    }
    (directory / "topowatch.yaml").write_text(yaml.safe_dump(config))
    return directory / "topowatch.yaml"


def test_a_cut_pages_once_with_its_summary(broker, tmp_path):
    topic, listen = broker.new_topic(3), f"127.0.0.1:{free_port()}"
    with (
        snmp_agents(tmp_path, CABLES) as agents,
        telegraf(tmp_path, agents, broker, topic),
        Daemon(write_config(tmp_path, agents, broker, topic, listen)) as daemon,
        webhook() as (webhook_url, notified),
        alertmanager(tmp_path, webhook_url) as router,
        prometheus(tmp_path, listen, router),
    ):

        def ticks():
            return daemon.metric("snapshots_total").get("backbone", 0)

        wait_for(lambda: ticks() >= 14, "the first polls", 120)
        agents.cut(CABLES[0])
        wait_for(lambda: notified, "the page", 60)
        paged_at = ticks()
        wait_for(lambda: ticks() >= paged_at + 4, "further polls")
        [alarm], [page] = json.loads(daemon.get("/api/alarms")), notified
        assert daemon.metric("rejected_total", reason="missing_tag")["backbone"] == 0

    assert re.match(r"ams–fra is down \(ams:Ethernet1\)\. Its [78]\d\d Mbit/s", alarm["summary"])
    assert page["annotations"]["summary"] == f"backbone: {alarm['summary']}"
    assert [page["labels"][name] for name in ("alertname", "kind", "at")] == [
        "TopowatchCircuitDown",
        "down",
        "ams, fra",
    ]
    assert page["labels"]["severity"] == alarm["severity"]
