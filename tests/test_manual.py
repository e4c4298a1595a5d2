"""The manual's examples, run as they are written but for the servers' addresses."""

import re
import shlex
import shutil
import subprocess
import time
from contextlib import chdir
from pathlib import Path

import networkx as nx
import pytest
import yaml
from click.testing import CliRunner
from kafka import KafkaProducer

from support.daemons import TOPOWATCH, Daemon
from support.feeds import telegraf_poll
from support.manual import blocks
from support.requires import require
from support.stores import if_mib, prometheus_with
from support.waiting import free_port, wait_for
from topowatchd.cli import main
from topowatchd.config import parse_config
from topowatchd.simulation import PortSimulator, backbone, cables_for
from topowatchd.simulation.files import write_cables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEED_A_SERVER = re.compile(r"topowatch (init|run|publish)|--since|--sample|^curl", re.M)
COMMAND = r"^(?:\$ )?((?:topowatch|curl) .*)"
HISTORY = 700
CONFIG = """
kafka: {brokers: "127.0.0.1:1"}
streams:
  backbone:
    topic: t
    topology: backbone.csv
    period: 10s
    detectors:
      - path
      - {type: subgraph, taps: [1.0, -0.25], suspects: [{name: back door, added: [[amsterdam, madrid]]}]}
"""


def examples(*languages):
    return [pytest.param(block, id=page.name) for page in PAGES for block in blocks(page, *languages)]


def having(pattern, found):
    return [block for block in found if re.search(pattern, block.values[0], re.M)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Those that the examples name."""
    directory = tmp_path_factory.mktemp("manual")
    CliRunner().invoke(
        main, ["simulate", str(directory), "--history", str(HISTORY), "--incidents", "0"], catch_exceptions=False
    )
    shutil.copy(directory / "topology.csv", directory / "backbone.csv")
    shutil.copy(directory / "signal.csv", directory / "last-month.csv")
    nx.write_graphml(backbone(), directory / "backbone.graphml")
    (directory / "topowatch.yaml").write_text(CONFIG)
    return directory


@pytest.fixture(scope="module")
def servers(broker, files, tmp_path_factory):
    """The real address of each that the examples name. Both hold two hours of a ring's counters."""
    cables, start = cables_for(nx.cycle_graph(["ams", "fra", "par"])), (time.time() // 60 - 125) * 60
    write_cables(files / "cables.csv", cables)
    polls, topic = list(PortSimulator(cables, period=60).polls(120)), broker.new_topic()
    producer = KafkaProducer(bootstrap_servers=broker.address, linger_ms=100)
    for tick, *port in polls:
        producer.send(topic, telegraf_poll(start + 60 * tick, *port))
    producer.close(60)
    with prometheus_with(tmp_path_factory.mktemp("manual") / "store", if_mib(polls, start, 60)) as store:
        yield {"http://prometheus:9090": store.url, "kafka1:9092": broker.address, "telegraf": topic}


def topowatch(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr


def commands_in(block):
    return [shlex.split(command, comments=True) for command in re.findall(COMMAND, block, re.M)]


COMMAND_BLOCKS = having(COMMAND, examples("sh", "console"))


@pytest.mark.parametrize("block", [it for it in COMMAND_BLOCKS if not NEED_A_SERVER.search(it.values[0])])
def test_commands(block, files, tmp_path):
    with chdir(shutil.copytree(files, tmp_path / "own")):
        for _, *arguments in commands_in(block):
            topowatch(*arguments)


@pytest.mark.parametrize("block", [it for it in COMMAND_BLOCKS if NEED_A_SERVER.search(it.values[0])])
def test_commands_with_servers(block, broker, servers, files, tmp_path):
    config, topic = shutil.copytree(files, tmp_path / "own") / "topowatch.yaml", broker.new_topic()
    settings = yaml.safe_load(CONFIG) | {"kafka": {"brokers": broker.address, "group": topic, "create_topics": True}}
    settings["streams"]["backbone"] |= {"topic": topic, "detectors": ["shift"]}
    config.write_text(yaml.safe_dump(settings))
    with chdir(config.parent):
        topowatch("publish", "signal.csv", "--config", config.name)
        for program, *words in commands_in(block):
            arguments = [servers.get(word, word) for word in words]
            if program == "curl" or arguments == ["run", config.name]:
                assert _served(config, arguments[0].removeprefix("localhost:9477") if program == "curl" else "/-/ready")
            elif arguments[0] == "publish":
                with subprocess.Popen([*TOPOWATCH, *arguments]) as feed:
                    try:
                        wait_for(lambda: len(broker.read(topic)) > HISTORY, "the feed's records")
                    finally:
                        feed.terminate()
            else:
                if arguments[0] == "init":
                    config.unlink()
                topowatch(*arguments)


def _served(config, path):
    config.write_text(config.read_text() + f"listen: 127.0.0.1:{free_port()}\n")
    with Daemon(config) as daemon:
        wait_for(lambda: daemon.metric("last_tick_timestamp_seconds"), "the daemon's first ticks", 120)
        return wait_for(lambda: daemon.get(path), path)


@pytest.mark.parametrize("block", examples("python"))
def test_programs(block):
    exec(block, {})


@pytest.mark.parametrize("block", having(r"^(streams|kafka|prometheus|detectors|- type):", examples("yaml")))
def test_configs(block, tmp_path):
    document, whole = yaml.safe_load(block), yaml.safe_load(CONFIG)
    if isinstance(document, list):
        document = {"detectors": document}
    if "detectors" in document:
        document = {"streams": {"backbone": whole["streams"]["backbone"] | document}}
    assert parse_config(whole | document, tmp_path).streams


@pytest.mark.parametrize("block", having(r"^(scrape_configs|remote_write):", examples("yaml")))
def test_prometheus_configs(block, tmp_path):
    (tmp_path / "prometheus.yml").write_text(block)
    subprocess.run([require("promtool", "prometheus"), "check", "config", tmp_path / "prometheus.yml"], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings], (file, anchor)
