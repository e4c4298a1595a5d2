import json

import pytest
from click.testing import CliRunner

from topowatchd.cli import main
from topowatchd.text.times import format_duration

CELL = ("--nodes", 4, "--correlation", 0.4)


def plan(*arguments):
    return CliRunner().invoke(main, ["plan", *map(str, arguments)], catch_exceptions=False)


def ring(directory, size):
    file = directory / f"ring{size}.csv"
    file.write_text("source,target\n" + "".join(f"n{node},n{(node + 1) % size}\n" for node in range(size)))
    return file


def test_the_table_shows_the_delays_as_times(tmp_path):
    arguments = ("--topology", ring(tmp_path, 20), "--period", "10s", *CELL, "--correlation", 0.02, "--nodes", 21)
    found, text = json.loads(plan(*arguments, "--json").stdout), plan(*arguments).stdout
    short, impossible = found["paths"]
    ticks, too_weak = short["delay_ticks"]
    assert (found["false_alarm_every_ticks"], too_weak) == (60_480, None)
    assert impossible == {"nodes": 21, "delay_ticks": [None, None], "no_test_below": None}
    (row,) = (line.split() for line in text.splitlines() if line.split()[:1] == ["4"])
    assert row[1:3] == [format_duration(10 * round(ticks)), "-"]
    assert short["no_test_below"] - 0.001 < float(row[3]) <= short["no_test_below"]
    assert "no such path" in text
    assert "Memory: " in text


def test_a_config_is_planned_with_its_own_tests_and_options_override_it(tmp_path):
    config, topology = tmp_path / "topowatch.yaml", ring(tmp_path, 20)
    config.write_text(
        "kafka: {brokers: [localhost:9092]}\n"
        f"streams:\n  core:\n    topic: core\n    topology: {topology.name}\n    period: 1m\n"
        "    detectors: [{type: path, routes: [[n1, n2, n3, n4, n5]]}]\n"
    )
    usual, strict = (
        json.loads(plan("--config", config, "--correlation", 0.3, "--json", *more).stdout)
        for more in ((), ("--false-alarm-every", "3650d"))
    )
    assert [row["nodes"] for row in usual["paths"]] == [5]
    assert usual["paths"][0]["delay_ticks"] < strict["paths"][0]["delay_ticks"]


def test_it_says_what_the_roles_let_a_stream_diagnose(tmp_path):
    (tmp_path / "lldp.csv").write_text("device,interface,peer,peer_interface\na,1,b,1\nb,2,c,1\nc,2,a,2\n")
    stream = "{topic: t, topology: lldp.csv, period: 1m, signal_on: links, format: gnmic, metric: ifHCOutOctets}"
    (tmp_path / "c.yaml").write_text(f"kafka: {{brokers: ['127.0.0.1:1']}}\nstreams: {{net: {stream}}}")
    said = CliRunner().invoke(main, ["plan", "--config", str(tmp_path / "c.yaml")], catch_exceptions=False).stdout
    assert "diagnoses: dead cables and routers" in said
    assert "cannot tell: silent loss (needs `in`), errors (needs `errors`)" in said


def test_memory_follows_the_graph(tmp_path):
    options = ("--period", "1s", "--detector", "path", "--json", *CELL)
    small, large = (json.loads(plan("--topology", ring(tmp_path, size), *options).stdout) for size in (400, 4000))
    assert large["memory_bytes"] > large["checkpoint_bytes"] > small["checkpoint_bytes"]
    assert large["memory_bytes"] > 5 * small["memory_bytes"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "--period"),
        (("--period", "0s"), "period"),
        (("--period", "soon"), "soon"),
        (("--period", "1s", "--correlation", "30"), "between -1 and 1"),
        (("--period", "1s", "--correlation", "nan"), "between -1 and 1"),
        (("--period", "1s", "--false-alarm-every", "1"), "two periods"),
        (("--period", "1s", "--detector", "subgraph"), "no path test"),
        (("--period", "1s", "--detector", "pth"), "unknown detector"),
        (("--period", "1s", "--stream", "core"), "--config"),
        (("--period", "1s", "--topology", "absent.csv"), "absent.csv"),
    ],
)
def test_bad_usage_is_named(tmp_path, arguments, message):
    result = plan("--topology", ring(tmp_path, 20), *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
