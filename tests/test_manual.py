"""The manual's examples, run as they are written. Those that need a server have tests of their own."""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import click
import networkx as nx
import pytest
import yaml
from click.testing import CliRunner

from topowatchd.cli import main
from topowatchd.config import parse_config
from topowatchd.simulation import backbone

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEED_A_SERVER = re.compile(r"topowatch (init|run|publish)|--since|--sample")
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


def blocks(*languages):
    fenced = rf"```(?:{'|'.join(languages)})\n(.*?)```"
    return [pytest.param(block, id=page.name) for page in PAGES for block in re.findall(fenced, page.read_text(), re.S)]


def having(pattern, found):
    return [block for block in found if re.search(pattern, block.values[0], re.M)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Those that the examples name."""
    directory = tmp_path_factory.mktemp("manual")
    CliRunner().invoke(
        main, ["simulate", str(directory), "--history", "700", "--incidents", "0"], catch_exceptions=False
    )
    shutil.copy(directory / "topology.csv", directory / "backbone.csv")
    shutil.copy(directory / "signal.csv", directory / "last-month.csv")
    nx.write_graphml(backbone(), directory / "backbone.graphml")
    (directory / "topowatch.yaml").write_text(CONFIG)
    return directory


@pytest.mark.parametrize("block", having(r"^(\$ )?topowatch ", blocks("sh", "console")))
def test_commands(block, files, tmp_path):
    with chdir(shutil.copytree(files, tmp_path / "own")):
        for command in re.findall(r"^(?:\$ )?(topowatch .*)", block, re.M):
            _, name, *arguments = shlex.split(command, comments=True)
            if NEED_A_SERVER.search(command):
                with click.Context(main) as context:
                    main.get_command(context, name).make_context(name, arguments)
            else:
                result = CliRunner().invoke(main, [name, *arguments], catch_exceptions=False)
                assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize("block", blocks("python"))
def test_programs(block):
    exec(block, {})


@pytest.mark.parametrize("block", having(r"^(streams|kafka|prometheus|detectors):", blocks("yaml")))
def test_configs(block, tmp_path):
    document, whole = yaml.safe_load(block), yaml.safe_load(CONFIG)
    if "detectors" in document:
        document = {"streams": {"backbone": whole["streams"]["backbone"] | document}}
    assert parse_config(whole | document, tmp_path).streams


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings], (file, anchor)
