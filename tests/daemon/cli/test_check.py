import json
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

from support.daemons import write_config
from support.telemetry import RING, Source, feed, write_topology
from topowatchd.checkpoint import save_warm_start
from topowatchd.cli import main
from topowatchd.config import load_config
from topowatchd.service.plan import load_blueprints
from topowatchd.sources.kafka import KafkaTransport


def check(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)], catch_exceptions=False)


def with_checkpoint(directory):
    core = Source("core", "core")
    file = write_config(directory, [core])
    stream = load_blueprints(load_config(file))["core"].new_stream()
    feed(stream, core.take(50))
    save_warm_start(load_config(file), "core", stream)
    return file


def test_shows_the_order_and_the_false_alarms_a_week_over_all_streams(tmp_path):
    sources = [Source("a", "a", false_alarm_every="1d"), Source("b", "b", false_alarm_every="14d")]
    file = write_config(tmp_path, sources)
    result = check(file)
    assert result.exit_code == 0
    assert f"order: {load_blueprints(load_config(file))['a'].topology.order}" in result.stdout
    assert "12 nodes, 12 links" in result.stdout
    assert "over all streams: at most 7.5" in result.stdout
    assert not (tmp_path / "state").exists()


def test_gives_producers_the_node_order(tmp_path):
    file = write_config(tmp_path, [Source("core", "core")])
    (tmp_path / "ring.csv").write_text("source,target\nfra,ams\npar,ams\n")
    printed = json.loads(check(file, "--nodes").stdout)["core"]
    assert printed["nodes"] == ["fra", "ams", "par"]
    assert f"order: {printed['order']}" in check(file).stdout


@pytest.mark.parametrize("path", ["gone.csv", "~no-such-user/gone.csv"])
def test_a_bad_config_or_topology_exits_with_2_and_names_the_place(tmp_path, path):
    result = check(write_config(tmp_path, [Source("core", "core", topology=path)]))
    assert (result.exit_code, result.stdout) == (2, "")
    assert "streams.core" in result.stderr and "gone.csv" in result.stderr


def test_says_whether_the_stored_state_survives(tmp_path):
    file = with_checkpoint(tmp_path)
    assert "will be used\n" in check(file).stdout
    write_topology(tmp_path / "ring.csv", RING.subgraph(list(RING)[:8]))
    assert "will be used, for the nodes and links that remain" in check(file).stdout
    file.write_text(file.read_text().replace("period: 10", "period: 20"))
    result = check(file)
    assert result.exit_code == 2
    assert "period 10s, not 20s" in result.stderr and "--reset-state core" in result.stderr


def test_neither_check_nor_help_imports_the_compiler(tmp_path):
    for arguments in (["check", str(with_checkpoint(tmp_path))], ["--help"], ["run", "--help"]):
        command = [sys.executable, "-X", "importtime", "-m", "topowatchd", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert " click" in imports and " numba" not in imports


def test_a_sample_shows_which_nodes_got_nothing(broker, tmp_path):
    ports = Source("ports", broker.new_topic(3), "telegraf-json", partitions=3)
    file = write_config(tmp_path, [ports], broker.address)
    with closing(KafkaTransport(load_config(file).kafka)) as transport:
        transport.send([it._replace(value=it.value.replace(b'"r7"', b'"r7\\u001b[2J"')) for it in ports.take(20)])
        result = check(file, "--sample", 120)
        assert not transport.group_is_active()
    assert result.exit_code == 0
    assert "120 records" in result.stdout and "r7" in result.stdout and "\x1b" not in result.stdout


def test_says_what_the_config_names_and_the_topology_lacks(tmp_path):
    mute = [{"nodes": ["ams:Ethernet1", "ams:Ethernet9", "amz"]}]
    file = write_config(tmp_path, [Source("core", "core", topology="cables.csv", signal_on="links", mute=mute)])
    (tmp_path / "cables.csv").write_text(
        "source,source_interface,target,target_interface\nams,Ethernet1,fra,Ethernet1\nfra,Ethernet2,par,Ethernet1\n"
    )
    result = check(file)
    notes = [line for line in result.stdout.splitlines() if "note:" in line]
    assert result.exit_code == 0 and len(notes) == 2
    assert "ams:Ethernet9 is not in the cabling; it applies only if such a port turns up" in notes[0]
    assert "no 'amz'" in notes[1] and "left out" in notes[1]
