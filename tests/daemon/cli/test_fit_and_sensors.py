import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from support.graph_filters import changed, draw, low_pass, small_world
from support.streams import stream_config
from topowatch import Suspect
from topowatch.options import resolve_detectors
from topowatchd.cli import main

GRAPH = small_world(30)
TAPS = low_pass(GRAPH)
OTHER = changed(GRAPH, Suspect("s", added=((3, 17),)))
SUSPECT = {"name": "[red]door", "added": [[3, 17]]}


def write_signal(name, rows):
    table = np.column_stack([1_800_000_000 + 10 * np.arange(len(rows)), rows])
    np.savetxt(name, table, "%.12g", ",", header=",".join(["time", *map(str, GRAPH)]), comments="")


def write_config(**keys):
    stream = {"topic": "t", "topology": "usual.csv", "period": "10s", "false_alarm_every": 10**6, **keys}
    Path("config.yaml").write_text(yaml.safe_dump({"kafka": {"brokers": ["127.0.0.1:1"]}, "streams": {"s": stream}}))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, graph in (("usual.csv", GRAPH), ("other.csv", OTHER), ("small.csv", nx.path_graph(29))):
        links = list(graph.edges)[:: 1 if graph is GRAPH else -1]
        Path(name).write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in links))


def run(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout if status == 0 else result.stderr


@pytest.mark.parametrize("baseline", ["learned", "standard-normal"])
def test_fitted_taps_and_chosen_sensors_find_the_suspect_in_a_replay(baseline):
    rng = np.random.default_rng(0)
    signal = np.vstack([draw(GRAPH, TAPS, 2000, rng), draw(OTHER, TAPS, 400, rng)])
    if baseline == "learned":
        signal = 1e4 + signal * 10 ** rng.uniform(0, 3, 30)
    write_signal("quiet.csv", signal[:2000])
    report = run("fit", "quiet.csv", "--topology", "usual.csv", "--baseline", baseline, "--output", "fragment.yaml")
    assert "fits well" in report
    fragment = yaml.safe_load(Path("fragment.yaml").read_text())
    scan = fragment["detectors"][-1]
    assert scan["taps"][:2] == pytest.approx(TAPS[:2], rel=0.15)

    scan["suspects"] = [SUSPECT]
    write_config(**fragment)
    report = run("sensors", "config.yaml", "-k", "6")
    assert "[red]door" in report and "100.0%" in report
    scan |= yaml.safe_load(report.partition("config:\n")[2])
    assert len(scan["sensors"]) == 6 and {"3", "17"} <= set(scan["sensors"])

    write_config(**fragment)
    assert "on 6 sensor nodes alone" in run("check", "config.yaml")
    signal[:, [node for node in GRAPH if str(node) not in scan["sensors"]]] = np.nan
    write_signal("few.csv", signal)
    alarms = [json.loads(line) for line in run("replay", "few.csv", "--config", "config.yaml", "--json").splitlines()]
    assert [alarm["links"] for alarm in alarms if "[red]door" in alarm["summary"]] == [[["3", "17"]]]


def test_candidates_are_ranked_whatever_the_order_of_their_nodes():
    write_signal("signal.csv", draw(OTHER, TAPS, 1500, np.random.default_rng(0)))
    report = run("fit", "signal.csv", "--topology", "usual.csv", "--topology", "other.csv")
    assert report.index("other.csv") < report.index("usual.csv") and "of other.csv" in report
    assert yaml.safe_load(report.partition("config:\n")[2])["detectors"][-1]["shift"] == "laplacian"


@pytest.mark.parametrize("signal_on", ["nodes", "links"])
def test_the_fragment_keeps_the_default_detectors(signal_on):
    model = "counters" if signal_on == "links" else "traffic"
    run("simulate", "made", "--model", model, "--nodes", "12", "--history", "300", "--incidents", "0")
    report = run("fit", "made/signal.csv", "--topology", "made/topology.csv", "--signal-on", signal_on)
    fitted, default = (
        [it.name for it in resolve_detectors(stream_config(signal_on=signal_on, **keys).detectors)]
        for keys in (yaml.safe_load(report.partition("config:\n")[2]), {})
    )
    assert fitted == default


def test_independent_nodes_are_called_that():
    write_signal("signal.csv", np.random.default_rng(0).standard_normal((800, 30)))
    assert "hardly correlated" in run("fit", "signal.csv", "--topology", "usual.csv")


def test_fit_names_what_is_wrong():
    write_signal("signal.csv", np.random.default_rng(0).standard_normal((100, 30)))
    fit = ("fit", "signal.csv", "--topology", "usual.csv")
    assert "needs 32 snapshots" in run(*fit, status=2)
    assert "the same nodes" in run(*fit, "--topology", "small.csv", status=2)
    fit += ("--baseline", "standard-normal")
    assert "exists" in run(*fit, "--output", "usual.csv", status=2)
    assert "directory" in run(*fit, "--output", "nowhere/fragment.yaml", status=2)


@pytest.mark.parametrize(
    ("scan", "message"),
    [
        ({}, "no `suspects`"),
        ({"suspects": [SUSPECT]}, "needs the subgraph detector's `taps`"),
        ({"taps": [1, 1], "suspects": [SUSPECT, {**SUSPECT, "name": "b"}]}, "choose a suspect"),
        ({"taps": [0, 1], "suspects": [SUSPECT]}, "singular"),
        ({"taps": [1, 1], "suspects": [{"name": "s", "added": [[3, "x"]]}]}, "no node 'x'"),
    ],
)
def test_sensors_names_what_is_wrong(scan, message):
    write_config(detectors=[{"type": "subgraph", **scan}])
    assert message in run("sensors", "config.yaml", status=2)


def test_a_tap_may_be_written_with_an_exponent_and_no_point():
    write_config(detectors=[{"type": "subgraph", "taps": [1, "TAP"]}])
    Path("config.yaml").write_text(Path("config.yaml").read_text().replace("TAP", "-4e-2"))
    assert "2 given taps" in run("check", "config.yaml")
