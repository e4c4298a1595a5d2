import csv
import json
from itertools import pairwise

import pytest
from click.testing import CliRunner

from topowatchd.cli import main
from topowatchd.topology import read_topology


def topowatch(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("model", ["traffic", "path", "subgraph"])
def test_replay_finds_what_was_planted_and_reports_it(tmp_path, model):
    assert topowatch("simulate", tmp_path, "--model", model, "--incidents", 1, "--duration", 500).exit_code == 0
    report = tmp_path / "report.html"
    replayed = topowatch(
        "replay", tmp_path / "signal.csv", "--topology", tmp_path / "topology.csv", "--json", "--report", report
    )
    [planted] = table(tmp_path / "incidents.csv")
    found = [
        alarm["id"]
        for alarm in map(json.loads, replayed.stdout.splitlines())
        if planted["start"] <= alarm["time"] <= planted["end"]
        and len(set(alarm["nodes"]) & set(planted["nodes"].split(" > "))) >= 2
    ]
    assert found
    assert f'id="alarm-{found[0]}"' in report.read_text()


def test_counters_with_faults_replay_as_the_command_says(tmp_path):
    options = ["--model", "counters", "--fault", "router", "--fault", "errors", "--incidents", 2]
    said = topowatch("simulate", tmp_path, *options, "--history", 100, "--duration", 40).stdout
    replayed = topowatch(*said.splitlines()[-1].split()[1:], "--json")
    fired = [alarm for alarm in map(json.loads, replayed.stdout.splitlines()) if alarm["state"] == "firing"]
    planted = [set(row["nodes"].split(" > ")) for row in table(tmp_path / "incidents.csv")]
    assert [(alarm["kind"], set(alarm["at"])) for alarm in fired] == list(zip(["down", "errors"], planted, strict=True))


def test_a_seed_fixes_the_signal(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        topowatch("simulate", tmp_path / name, "--nodes", 20, "--history", 5, "--duration", 5, "--seed", seed)
    a, b, c = (table(tmp_path / name / "signal.csv") for name in "abc")
    assert a == b != c
    assert (len(a), len(a[0])) == (5 + 4 * 10, 1 + 20)


def test_awkward_names_and_lone_nodes_stay_text_and_replay(tmp_path):
    nodes = ["=1+1", "@x", "a, b", "Zürich", "alone"]
    links = [{"source": a, "target": b} for a, b in pairwise(nodes[:4])]
    (tmp_path / "own.json").write_text(json.dumps({"nodes": [{"id": node} for node in nodes], "links": links}))
    topowatch("simulate", tmp_path, "--topology", tmp_path / "own.json", "--incidents", 0, "--history", 10)
    assert list(table(tmp_path / "signal.csv")[0]) == ["time", " =1+1", " @x", "a, b", "Zürich", "alone"]
    assert list(read_topology(tmp_path / "topology.csv").graph) == nodes


def test_existing_files_are_kept_unless_forced(tmp_path):
    (tmp_path / "topology.csv").write_text("mine")
    refused = topowatch("simulate", tmp_path)
    assert (refused.exit_code, (tmp_path / "topology.csv").read_text()) == (2, "mine")
    assert topowatch("simulate", tmp_path, "--force", "--history", 1, "--incidents", 0).exit_code == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--period often", "not a duration"),
        ("--period 0s", "at least 1ms"),
        ("--period 9999999w", "year 5000"),
        ("--correlation nan", "between -1 and 1"),
        ("--start tomorrow", "RFC 3339"),
        ("--live --start 2025-01-01T00:00:00Z", "not both"),
        ("--nodes 5 --model subgraph", "cannot plant 'link added'"),
        ("--topology absent.csv", "absent.csv"),
    ],
)
def test_bad_options_are_named_and_write_nothing(tmp_path, options, cause):
    result = topowatch("simulate", tmp_path, *options.split())
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert cause in result.stderr
