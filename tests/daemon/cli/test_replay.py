import json
import re

import pytest
import yaml
from click.testing import CliRunner

from support.collectors import settings
from support.streams import PERIOD, START, Driver, planted, ring, snapshot
from topowatchd.checkpoint.directory import DirectoryStore
from topowatchd.checkpoint.store import load_newest
from topowatchd.cli import main
from topowatchd.cli.replay_summary import summarise
from topowatchd.stream import AlarmRecord
from topowatchd.text.times import format_time

NET = ring(16)
SIGNAL = planted(1300, 16, start=900, stop=1020)
BUDGET = ("--false-alarm-every", "1000000")


def write_files(names=NET.nodes, rows=SIGNAL, **keys):
    with open("net.csv", "w") as file:
        file.writelines(["source,target\n", *(f"{names[n - 1]},{names[n]}\n" for n in range(len(names)))])
    with open("signal.csv", "w") as file:
        file.write(",".join(["time", *names]) + "\n")
        file.writelines(",".join(map(str, [START + t * PERIOD, *row])) + "\n" for t, row in enumerate(rows))
    stream = {"topic": "t", "topology": "net.csv", "period": "10s", "false_alarm_every": 10**6, **keys}
    with open("config.yaml", "w") as file:
        yaml.safe_dump(
            {"kafka": {"brokers": ["127.0.0.1:1"]}, "state": {"directory": "state"}, "streams": {"net": stream}}, file
        )


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files()


def replay(*arguments):
    return CliRunner().invoke(
        main, ["replay", "signal.csv", *arguments], catch_exceptions=False, env={"COLUMNS": "200"}
    )


def test_a_config_that_names_a_retired_node_replays_as_the_daemon_runs_it():
    expected = replay("--config", "config.yaml", "--json").stdout
    write_files(mute=[{"nodes": ["retired"]}])
    result = replay("--config", "config.yaml", "--json")
    assert result.stdout == expected != ""
    assert re.search("retired.*left out", result.stderr)


def test_json_holds_the_stream_s_records_and_nothing_else():
    driver = Driver(NET, false_alarm_every=10**6).feed([snapshot(tick, row) for tick, row in enumerate(SIGNAL)])
    expected = b"".join(alarm.to_json() + b"\n" for alarm in driver.alarms)
    assert expected
    assert replay("--topology", "net.csv", "--stream", "net", "--json", *BUDGET).stdout_bytes == expected
    assert replay("--config", "config.yaml", "--json").stdout_bytes == expected
    write_files(**settings())
    assert replay("--config", "config.yaml", "--json").stdout_bytes == expected


def test_the_table_keeps_names_as_text_and_ends_with_the_budget():
    write_files([f"[red]{number}\x1b[2J" for number in range(16)])
    output = replay("--topology", "net.csv", "--false-alarm-every", "100d").stdout
    assert re.search(r"2027-01-15 10:\d\d:\d\d .* correlation .*\[red\]5\\x1b", output)
    *_, raised, share = output.splitlines()
    assert re.fullmatch(
        r"Alarms raised: \d+\. The budget, one false alarm in 100d \(864,000 ticks\), allows 0.0.", raised
    )
    assert share.startswith("Time in alarm: ")


def test_time_in_alarm_counts_overlaps_once():
    view = Driver(NET).feed([snapshot(tick, row) for tick, row in enumerate(SIGNAL[:1000])]).stream.view()
    rest = {
        "stream": "",
        "detector": "",
        "since": "",
        "nodes": (),
        "links": (),
        "evidence": 0,
        "threshold": 0,
        "summary": "",
        "kind": "surge",
        "severity": "warning",
        "at": (),
        "effects": (),
        "detail": "",
    }
    events = [
        ("a", "firing", 700),
        ("b", "firing", 720),
        ("a", "resolved", 750),
        ("b", "resolved", 800),
        ("c", "firing", 950),
    ]
    alarms = [AlarmRecord(id=id, state=state, time=format_time(START + t * PERIOD), **rest) for id, state, t in events]
    assert list(summarise(view, alarms))[-1] == "Time in alarm: 15.0% (25m)."


@pytest.mark.parametrize(("rows", "note"), [(2, "nothing was tested"), (100, "too short for path and subgraph")])
def test_a_recording_too_short_for_warm_up_says_so(rows, note):
    write_files(rows=SIGNAL[:rows])
    result = replay("--topology", "net.csv")
    assert result.exit_code == 0
    assert note in result.stdout
    assert ("Alarms raised" in result.stdout) == (rows == 100)


def test_a_step_is_told_in_the_unit_given():
    rows = SIGNAL[:400].copy()
    rows[300:, 2] = 0
    write_files(rows=rows)
    [record] = map(json.loads, replay("--topology", "net.csv", "--unit", "bit/s", "--json").stdout.splitlines())
    assert (record["kind"], record["severity"], record["at"]) == ("drop", "warning", ["r2"])
    assert re.fullmatch(r"r2 fell from [\d.]+ [kM]bit/s to 0 bit/s\.", record["summary"])
    assert record["effects"] == [{"name": "r2", "before": pytest.approx(1e6, rel=0.02), "now": 0, "measure": "level"}]


def test_report_and_checkpoint(tmp_path):
    assert replay("--config", "config.yaml", "--report", "report.html", "--checkpoint").exit_code == 0
    assert "r5" in (tmp_path / "report.html").read_text()
    write_files(**settings())
    assert replay("--config", "config.yaml", "--checkpoint").exit_code == 2
    assert replay("--config", "config.yaml", "--checkpoint", "--overwrite").exit_code == 0
    warm = Driver(NET, **settings()).stream
    warm.restore_state(load_newest(DirectoryStore(tmp_path / "state"), "net")[0].state)
    assert warm.view().status.ready


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give --topology FILE or --config CONFIG"),
        (["--topology", "absent.csv"], "absent.csv: No such file"),
        (["--topology", "net.csv", "--false-alarm-every", "weekly"], "not a duration"),
        (["--topology", "net.csv", "--false-alarm-every", "5s"], "at least two periods"),
        (["--topology", "net.csv", "--period", "0s"], "at least 1ms"),
        (["--topology", "net.csv", "--timezone", "Mars/Base"], "not a time zone"),
        (["--topology", "net.csv", "--detector", "paths"], "unknown detector"),
        (["--topology", "net.csv", "--checkpoint"], "needs --config"),
        (["--topology", "net.csv", "--report", "absent/report.html"], "directory does not exist"),
        (["--config", "config.yaml", "--stream", "other"], "choose a stream with --stream: net"),
    ],
)
def test_bad_usage_exits_with_status_2(arguments, message):
    result = replay(*arguments)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
