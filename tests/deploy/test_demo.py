"""`topowatch demo`: one run that a real Prometheus scrapes, and one through real Kafka."""

import json
import re
import signal
import subprocess
from types import SimpleNamespace

import msgspec
import pytest
import yaml

from support.daemons import TOPOWATCH
from support.prometheus import DEPLOY, get, prometheus
from support.requires import require
from support.waiting import free_port, wait_for
from topowatchd.demo.script import ACTS
from topowatchd.stream import AlarmRecord

OPENING = [planted for act in ACTS for planted in act.opening]
VARIABLES = {"$stream": "sites", "$detector": "path", "$__rate_interval": "1m"}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Yields once the demo has said what became of its opening."""
    directory, listen = tmp_path_factory.mktemp("demo"), f"127.0.0.1:{free_port()}"
    command = [*TOPOWATCH, "demo", "--listen", listen]
    with (
        prometheus(directory, listen) as scraper,
        open(directory / "output", "wb") as output,
        subprocess.Popen(command, stdout=output, cwd=directory) as process,
    ):

        def verdicts():
            assert process.poll() is None
            text = (directory / "output").read_text()
            return len(re.findall(r"  (found|missed) ", text)) >= len(OPENING) and text

        try:
            yield SimpleNamespace(url=f"http://{listen}/", prometheus=scraper, said=wait_for(verdicts, "verdicts", 600))
        finally:
            process.terminate()
    assert process.returncode == 0


def returns_data(demo, query):
    for name, value in VARIABLES.items():
        query = query.replace(name, value)
    return wait_for(lambda: demo.prometheus.query(query), query, 60)


def test_the_demo_finds_what_it_plants_with_default_settings(demo):
    assert demo.url in demo.said

    def is_served(incident):
        alarms = msgspec.json.decode(get(demo.url + "api/alarms")[1], type=list[AlarmRecord])
        return any(map(incident.is_found_by, alarms))

    assert re.findall("planted +(.*)", demo.said)[: len(OPENING)] == [incident.describe() for incident in OPENING]
    assert not re.search("  (missed|unplanned) ", demo.said), demo.said
    wait_for(lambda: all(map(is_served, OPENING)), "the alarms to be served")


def test_every_query_of_the_dashboard_returns_data(demo):
    dashboard = json.loads((DEPLOY / "grafana/dashboards/topowatch.json").read_text())
    answers = {
        (panel["type"], target["expr"]): returns_data(demo, target["expr"])
        for panel in dashboard["panels"]
        for target in panel["targets"]
    }
    [edges] = (series for (kind, _), series in answers.items() if kind == "nodeGraph")
    assert all(edge["source"] and edge["target"] for edge in edges)
    assert len({edge["id"] for edge in edges}) == len(edges)
    [alarms] = (series for (kind, _), series in answers.items() if kind == "table")
    assert {alarm["address"] + "/" for alarm in alarms} == {demo.url}
    for variable in dashboard["templating"]["list"]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert all(series[label] for series in returns_data(demo, metric))


def test_every_query_of_grafanas_rules_returns_data(demo):
    groups = yaml.safe_load((DEPLOY / "grafana/provisioning/alerting/topowatch-rules.yaml").read_text())["groups"]
    queries = [rule["data"][0]["model"]["expr"] for group in groups for rule in group["rules"]]
    assert queries
    # The demo does not raise every kind of alarm.
    assert all(returns_data(demo, re.sub(r"\{kind=[^}]*\}", "", query)) for query in queries)


def test_only_the_detectors_alerts_are_raised(demo):
    detectors = "Topowatch(CircuitDown|Loss|Surge|PathAlarm|SubgraphAlarm)"
    returns_data(demo, f'count(count by (alertname) (ALERTS{{alertname=~"{detectors}"}})) == 5')
    wait_for(lambda: not demo.prometheus.query(f'ALERTS{{alertname!~"{detectors}"}}'), "no other alert", 60)


def test_promtool_accepts_the_scrape(demo):
    status, text = get(demo.url + "metrics")
    assert status == 200
    subprocess.run([require("promtool", "prometheus"), "check", "metrics"], input=text.encode(), check=True)


def test_with_brokers_the_demo_goes_through_kafka_on_topics_of_its_own(broker):
    command = [*TOPOWATCH, "demo", "--listen", "127.0.0.1:0", "--brokers", broker.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            verdict = next(line for line in process.stdout if re.search("  (found|missed) ", line))
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    summaries = [json.loads(record.value)["summary"] for record in broker.read("topowatch-demo.alarms")]
    assert any(summary in verdict for summary in summaries)
