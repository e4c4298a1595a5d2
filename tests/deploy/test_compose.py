import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from support.prometheus import DEPLOY, alertmanager, get
from support.requires import require
from support.waiting import free_port, wait_for
from topowatchd.config import load_config
from topowatchd.topology import load_topology


@pytest.fixture(scope="module")
def stack():
    has_plugin = shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode
    compose = (
        ["docker", "compose"] if has_plugin else [require("docker-compose", "docker-compose (version 2 or later)")]
    )
    arguments = ["--file", DEPLOY / "docker/compose.yaml", "config", "--format", "json"]
    return json.loads(subprocess.check_output([*compose, *arguments]))


def test_every_port_is_on_loopback(stack):
    ports = [port for service in stack["services"].values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_every_mounted_file_exists(stack):
    volumes = [volume for service in stack["services"].values() for volume in service.get("volumes", ())]
    mounted = [volume["source"] for volume in volumes if volume["type"] == "bind"]
    assert mounted
    assert [path for path in mounted if not Path(path).exists()] == []


def test_the_daemons_config_loads_as_mounted_and_names_the_stacks_broker(stack, tmp_path):
    for mount in stack["services"]["topowatch"]["configs"]:
        shutil.copy(stack["configs"][mount["source"]]["file"], tmp_path / Path(mount["target"]).name)
    config = load_config(tmp_path / "topowatch.yaml")
    assert load_topology(config.streams["backbone"]).nodes
    advertised = stack["services"]["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"://{config.kafka.addresses[0]}" in advertised


def mounted(stack, service):
    """The YAML files that it is given, by name."""
    sources = [Path(it["source"]) for it in stack["services"][service]["volumes"] if it["type"] == "bind"]
    files = (file for source in sources for file in [source, *source.glob("*")] if file.suffix in (".yml", ".yaml"))
    return {file.name: yaml.safe_load(file.read_text()) for file in files}


def test_the_alerts_of_prometheus_and_of_grafana_are_routed_to_the_pager(stack):
    pager = f"http://pager:{stack['services']['pager']['command'][1]}/"
    prometheus = mounted(stack, "prometheus")
    [targets] = prometheus["prometheus.yml"]["alerting"]["alertmanagers"][0]["file_sd_configs"][0]["files"]
    [router] = prometheus[targets][0]["targets"]
    [routing] = mounted(stack, router.removesuffix(":9093")).values()
    [receiver] = (it for it in routing["receivers"] if it["name"] == routing["route"]["receiver"])
    assert receiver["webhook_configs"][0]["url"].startswith(pager)
    grafana = {key: value for file in mounted(stack, "grafana").values() for key, value in file.items()}
    [contact] = (it for it in grafana["contactPoints"] if it["name"] == grafana["policies"][0]["receiver"])
    assert grafana["groups"] and contact["receivers"][0]["settings"]["url"].startswith(pager)


def test_the_pager_prints_what_alertmanager_sends(tmp_path):
    port, log = free_port(), tmp_path / "pager.log"
    command = [sys.executable, DEPLOY / "docker/pager.py", "127.0.0.1", str(port)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output) as pager:
        try:
            wait_for(lambda: get(f"http://127.0.0.1:{port}/")[0], "the pager")
            with alertmanager(tmp_path, f"http://127.0.0.1:{port}/alertmanager") as router:
                alert = {"labels": {"alertname": "TopowatchLoss"}, "annotations": {"summary": "fra loses 2%"}}
                httpx.post(f"http://{router}/api/v2/alerts", json=[alert], trust_env=False).raise_for_status()
                assert wait_for(log.read_text) == "alertmanager: firing TopowatchLoss: 'fra loses 2%'\n"
        finally:
            pager.kill()
