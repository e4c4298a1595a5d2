"""Installs in new virtual environments outside the checkout. They download, so only `make check-installs` runs them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import networkx as nx
import pytest
import yaml

from support.manual import blocks
from support.prometheus import DEPLOY, get
from support.requires import require
from support.waiting import free_port, wait_for
from topowatchd.simulation import backbone

ROOT = DEPLOY.parent


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_install(source, tmp_path):
    """The git URL installs the last commit, and the wheel the working tree."""
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs, package = tmp_path / "venv/bin", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(programs / "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    run(programs / "pip", "install", "--quiet", package)
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    said = run(programs / "topowatch", "demo", "--once", "--listen", "127.0.0.1:0", cwd=tmp_path, env=cold)
    assert said.count("  found ") == 5, said


def test_the_manuals_steps_for_systemd(tmp_path):
    """Under another root directory, where the unit is enabled but not started."""
    [steps] = (it for it in blocks("operate/deploy.md", "sh") if "systemctl enable" in it)
    steps = re.sub(r"(?<![\w/])/(opt|etc)/", rf"{tmp_path}/\1/", steps).replace("python3", sys.executable)
    checkout, units = tmp_path / "checkout", tmp_path / "etc/systemd/system"
    run("git", "clone", "--quiet", ROOT, checkout)
    units.mkdir(parents=True)
    nx.write_graphml(backbone(), checkout / "backbone.graphml")
    streams = {"backbone": {"topic": "signal", "topology": "backbone.graphml", "period": "10s"}}
    (checkout / "topowatch.yaml").write_text(yaml.safe_dump({"kafka": {"brokers": "127.0.0.1:1"}, "streams": streams}))
    require("systemctl", "systemd")
    run("sh", "-e", "-c", steps.replace("--now", f"--root {tmp_path}"), cwd=checkout)
    assert (units / "multi-user.target.wants/topowatch.service").is_symlink()
    started = re.search(r"^ExecStart=(.*)", (units / "topowatch.service").read_text(), re.M)[1].split()
    assert all(Path(f"{tmp_path}{word}").is_file() for word in started if word != "run")


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def test_the_images_steps_and_the_stacks_commands_work_outside_a_container(broker, tmp_path):
    """Read from the Dockerfile and the compose file, with their directories and addresses moved here."""
    port = free_port()

    def relocated(text):
        text = re.sub(r"(?<![\w/])/((?:opt|etc|var/lib|var/cache)/topowatch|tmp/feed)", rf"{tmp_path}/\1", text)
        return text.replace("kafka:19092", broker.address).replace("0.0.0.0", "127.0.0.1").replace("9477", str(port))

    dockerfile = relocated((DEPLOY / "docker/Dockerfile").read_text()).replace("\\\n", " ")
    dockerfile = dockerfile.replace("--owner 10001 --group 10001", "")
    source, environment, commands = tmp_path / "src", dict(os.environ), {}
    source.mkdir()
    for instruction, argument in re.findall(r"^([A-Z]+) (.*)", dockerfile, re.MULTILINE):
        if instruction == "COPY" and not argument.startswith("--from"):
            *names, target = argument.split()
            run("cp", "-r", *names, source / target, cwd=ROOT)
        elif instruction == "RUN":
            run("sh", "-c", re.sub("^python", sys.executable, argument), cwd=source)
        elif instruction == "ENV":
            name, value = argument.split("=")
            environment[name] = os.path.expandvars(value)
        elif instruction in ("ENTRYPOINT", "CMD", "HEALTHCHECK"):
            commands[instruction] = json.loads(argument[argument.index("[") :])
    shutil.rmtree(source)

    stack = yaml.safe_load(relocated((DEPLOY / "docker/compose.yaml").read_text()))
    (tmp_path / "etc/topowatch").mkdir(parents=True)
    for mount in stack["services"]["topowatch"]["configs"]:
        text = (DEPLOY / "docker" / stack["configs"][mount["source"]]["file"]).read_text()
        (tmp_path / mount["target"]).write_text(relocated(text))

    def is_healthy():
        return subprocess.run(commands["HEALTHCHECK"], env=environment, capture_output=True).returncode == 0

    feed, url = stack["services"]["feed"], f"http://127.0.0.1:{port}"
    assert not is_healthy()
    with running(commands["ENTRYPOINT"] + commands["CMD"], env=environment, cwd=tmp_path) as daemon:
        wait_for(is_healthy, "the health check")
        with running(feed["entrypoint"] + feed["command"], env=environment, cwd=tmp_path):
            wait_for(lambda: json.loads(get(f"{url}/api/alarms?state=firing")[1]), "the feed's first alarm", 600)
            assert "open alarm" in get(url)[1].split("</title>")[0]
    assert daemon.returncode == 0
    assert list((tmp_path / "var/lib/topowatch").iterdir())
    assert list((tmp_path / "var/cache/topowatch").iterdir())
