import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support.prometheus import DEPLOY
from support.requires import require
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
