"""What the source promises, on real stores."""

import base64
import json
import subprocess
import time
from contextlib import closing

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from kafka import KafkaProducer

from support.daemons import running
from support.requires import require
from support.stores import TROUBLES, Front
from topowatchd.cli import main
from topowatchd.config import load_config
from topowatchd.errors import InputError
from topowatchd.sources.prometheus.client import Client
from topowatchd.sources.prometheus.pager import Pager
from topowatchd.sources.prometheus.source import PrometheusSource
from topowatchd.sources.source import Refused
from topowatchd.stream import AlarmRecord
from topowatchd.text.times import format_time
from topowatchd.topology import load_topology

LATENCY = {"signal_on": "nodes", "node": "{site}", "unit": "ms"}


@pytest.fixture(params=["prometheus", "victoria_metrics"])
def store(request):
    return request.getfixturevalue(request.param)


def replay(*arguments):
    result = CliRunner().invoke(main, ["replay", *map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return [msgspec.json.decode(line, type=AlarmRecord) for line in result.stdout.splitlines()]


def labels_of(name):
    metric, _, labels = name.partition("{")
    return {"__name__": metric} | dict(pair.replace('"', "").split("=") for pair in labels[:-1].split(","))


def daemon(config_file, alarms):
    config = load_config(config_file)
    offer = PrometheusSource(config.prometheus), PrometheusSource.feeds
    return running(config, None, other_sources=[offer], on_alarm=alarms.append)


def caught_up(view):
    return (owned := view.streams.get("net")) and owned.stream and not owned.catching_up


def test_pages_hold_each_sample_once_with_its_own_time(history, store, tmp_path):
    config = load_config(history.config(tmp_path, store.url))
    pager, since, found = Pager(config.streams["net"], load_topology(config.streams["net"])), history.start - 60, {}
    with closing(Client(config.prometheus)) as client:
        while True:
            window, behind, _ = pager.read(client, since)
            points, since = window.points(), window.until
            for series, stamp, value in zip(points.series, points.times, points.values, strict=True):
                found.setdefault(frozenset(json.loads(series[2]).items()), []).append((stamp, value))
            if not behind:
                break
    expected = {frozenset(labels_of(name).items()): it for name, it in history.series.items() if name.startswith("if")}
    assert found.keys() == expected.keys()
    for labels, samples in expected.items():
        # VictoriaMetrics keeps twelve digits or so.
        np.testing.assert_allclose(np.array(found[labels])[:, 1], np.array(samples)[:, 1], rtol=1e-11)
        assert [stamp for stamp, _ in found[labels]] == [stamp for stamp, _ in samples]


def test_a_backtest_diagnoses_the_faults(history, store, tmp_path):
    fired = [
        it for it in replay("--config", history.config(tmp_path, store.url), "--since", "1d") if it.state == "firing"
    ]
    assert [fault.is_found_by(alarm) for fault, alarm in zip(history.faults, fired, strict=True)] == [True, True]


@pytest.mark.parametrize("keys", [{"metric": "latency_ms", "kind": "gauge"}, {"query": "max by (site) (latency_ms)"}])
def test_a_signal_on_nodes_by_name_or_by_query(history, store, tmp_path, keys):
    fired, _ = replay("--config", history.config(tmp_path, store.url, stream=LATENCY | keys), "--since", "1d")
    assert (fired.kind, fired.at, fired.time) == ("surge", ("r4",), format_time(history.start + 251 * 60))


def test_the_same_samples_give_the_same_alarms_from_prometheus_kafka_and_a_file(history, prometheus, broker, tmp_path):
    expected = replay("--config", config_file := history.config(tmp_path, prometheus.url), "--since", "1d")
    assert len(expected) == 4
    counters = {name: samples for name, samples in history.series.items() if name.startswith("if")}
    export = [{"metric": labels_of(name), "values": samples} for name, samples in counters.items()]
    (tmp_path / "export.json").write_text(json.dumps(export))
    assert replay(tmp_path / "export.json", "--config", config_file) == expected

    topic, producer = broker.new_topic(3), KafkaProducer(bootstrap_servers=broker.address, linger_ms=100)
    polls = {}
    for name, samples in counters.items():
        labels = labels_of(name)
        head = f"if,source={labels['instance']},ifName={labels['ifName']} {labels['__name__']}"
        for stamp, value in samples:
            line = f"{head}={value}u {stamp * 1e3:.0f}000000\n"
            polls.setdefault((stamp, labels["instance"]), []).append(line)
    for (_, router), lines in sorted(polls.items()):
        producer.send(topic, "".join(lines).encode(), key=router.encode())
    producer.close(60)
    stream, kafka = {"topic": topic, "format": "telegraf-line"}, {"brokers": broker.address, "group": topic}
    assert (
        replay("--config", history.config(tmp_path, prometheus.url, stream=stream, kafka=kafka), "--since", "1d")
        == expected
    )
    with broker.admin() as admin:
        assert topic not in str(admin.list_groups())
    assert not (tmp_path / "state").exists()


def test_bad_replies_and_restarts_lose_nothing_and_invent_nothing(history, prometheus, tmp_path):
    expected, alarms = replay("--config", history.config(tmp_path, prometheus.url), "--since", "1d"), []
    with Front(prometheus.url) as front:
        config_file = history.config(tmp_path, front.url, {"timeout": "2s"}, backfill="1d")
        for trouble in TROUBLES:
            front.troubles = [None, None, trouble]
            with daemon(config_file, alarms) as service:
                service.until(lambda view: view.sources["Prometheus"].outages, f"an outage for {trouble}")
        front.troubles = [None, "isPartial"]
        with daemon(config_file, alarms) as service:
            service.until(lambda view: caught_up(view) and view.sources["Prometheus"].outages)
    assert alarms == expected


def test_a_bad_query_stops_its_own_stream_and_says_why(history, store, tmp_path):
    config_file = history.config(tmp_path, store.url, backfill="1h")
    broken = {"topology": str(history.directory / "cables.csv"), "period": 60, "node": "{site}", "query": "sum(("}
    config_file.write_text(config_file.read_text() + f"  broken: {json.dumps(broken)}\n")
    with daemon(config_file, []) as service:
        view = service.until(lambda view: caught_up(view) and view.streams["broken"].failure)
    assert "pars" in view.streams["broken"].failure
    assert view.streams["net"].stream.snapshots > 40


def test_a_store_that_gets_its_samples_late_is_waited_for(history, prometheus, tmp_path):
    config = load_config(history.config(tmp_path, prometheus.url))
    newest = max(samples[-1][0] for samples in history.series.values())
    with closing(Client(config.prometheus)) as client:
        pager, since = Pager(config.streams["net"], load_topology(config.streams["net"])), newest - 60
        while (page := pager.read(client, since)).behind:
            since = page.window.until
    assert page.window.until == newest < time.time() - 200


def test_check_shows_a_sample(history, store, tmp_path):
    result = CliRunner().invoke(main, ["check", str(history.config(tmp_path, store.url)), "--sample", "400"])
    assert f"Prometheus: {store.url}" in result.stdout
    assert "20 of 20 cabled ports got a value" in result.stdout


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "server.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=store -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([require("openssl", "openssl"), *request.split(), "-keyout", path, "-out", path], check=True)
    return path


def test_tls_secrets_and_the_tenant(history, prometheus, certificate, tmp_path, monkeypatch):
    def ask(**keys):
        with closing(Client(load_config(history.config(tmp_path, front.url, keys)).prometheus)) as client:
            assert client.now() == pytest.approx(time.time(), abs=60)
        return front.requests[-1]

    monkeypatch.setenv("SECRET", "hunter2")
    tls, secret = {"ca": str(certificate)}, {"env": "SECRET"}
    with Front(prometheus.url, certificate) as front:
        with pytest.raises(Refused, match="certificate verify failed"):
            ask(bearer_token=secret)
        assert not front.requests
        headers = ask(tls=tls, bearer_token=secret, tenant=7)
        assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Bearer hunter2", "7")
        basic = ask(tls=tls, basic_auth={"username": "noc", "password": secret})["Authorization"]
        assert base64.b64decode(basic.removeprefix("Basic ")) == b"noc:hunter2"


@pytest.mark.parametrize(
    ("url", "keys", "stream", "message"),
    [
        ("http://noc:hunter2@127.0.0.1:1", {}, {}, "without a user"),
        ("http://127.0.0.1:1", {"bearer_token": {"env": "X"}}, {}, "goes over https"),
        ("https://127.0.0.1:1", {"bearer_token": "hunter2"}, {}, "a secret does not go in the config"),
        ("https://127.0.0.1:1", {"bearer_token:hunter2": None}, {}, "a colon and a space"),
        ("http://127.0.0.1:1", {"tls": True}, {}, "disagree"),
        ("http://127.0.0.1:1", {}, {"metric": "a", "query": "b"}, "either `metric`"),
        ("http://127.0.0.1:1", {}, {"format": "gnmic"}, "'topic' is required"),
    ],
)
def test_mistakes_are_explained_and_no_secret_is_quoted(history, tmp_path, url, keys, stream, message):
    with pytest.raises(InputError, match=message) as refused:
        load_config(history.config(tmp_path, url, keys, stream))
    assert "hunter2" not in str(refused.value)


def test_a_backtest_that_is_too_short_for_a_tick_says_how_much_it_needs(history, prometheus, tmp_path):
    config = history.config(tmp_path, prometheus.url)
    result = CliRunner().invoke(main, ["replay", "--config", str(config), "--since", "10s"])
    assert result.exit_code == 2
    assert "got no tick from the last 10s of Prometheus; it needs about 2m30s of data" in result.stderr
