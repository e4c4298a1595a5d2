"""On real Kafka, every firing record gets one ending, and the metrics agree. The incident is in ticks 200 to 300."""

import json
import shutil
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

import networkx as nx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.daemons import read_all, running, write_config
from support.telemetry import NODES, PERIOD, START, Source, write_topology
from topowatchd.checkpoint.directory import DirectoryStore
from topowatchd.checkpoint.format import decode
from topowatchd.config import load_config
from topowatchd.config.kafka import KafkaConfig
from topowatchd.service import runner
from topowatchd.sources.kafka import KafkaTransport
from topowatchd.stream import Stream
from topowatchd.text.times import format_time
from topowatchd.web.exposition import Exposition
from topowatchd.web.metrics import Scrape


class Scene:
    """`core` has an open alarm waiting in its topic, and `other` keeps the config from being empty."""

    def __init__(self, broker, client, directory):
        self.client, self.directory, self._address = client, directory, broker.address
        topic, self._alarm_topic = broker.new_topic(), broker.new_topic()
        self.core, self.other = (
            Source(name, topic, baseline="standard-normal", detectors=["path"]) for name in ("core", "other")
        )
        self.sources, self.settings = [self.core, self.other], {}
        client.send(self.core.take(260))

    def load(self):
        kafka = {"group": self.core.topic, "alarm_topic": self._alarm_topic}
        settings = {"kafka": kafka, "listen": "127.0.0.1:0", **self.settings}
        return load_config(write_config(self.directory, self.sources, self._address, **settings))

    @contextmanager
    def run(self, **options):
        config = self.load()
        with running(config, KafkaTransport(config.kafka), **options) as self.service:
            self.service.until(lambda view: view.connected)
            yield self.service

    def lives(self):
        """For each alarm in the topic, its records in order."""
        lives = defaultdict(list)
        for record in read_all(self.client, self._alarm_topic):
            alarm = json.loads(record.value)
            lives[alarm["id"]].append(alarm.get("ending", alarm["state"]))
        return lives

    def until(self, *expected):
        """Wait until the alarms' lives are these, and the metrics show just the open ones as open."""

        def agreed(view):
            lives, scrape = self.lives(), Exposition().render(Scrape(view, time.time())).decode()
            assert len(lives) <= len(expected) and all(len(life) <= 2 for life in lives.values()), lives
            samples = [sample for family in text_string_to_metric_families(scrape) for sample in family.samples]
            shown = {it.labels["id"] for it in samples if it.name == "topowatch_alarm_open" and it.value}
            active = sum(it.value for it in samples if it.name == "topowatch_alarms_active")
            still_open = {alarm for alarm, life in lives.items() if life == ["firing"]}
            return tuple(lives.values()) == expected and (shown, active) == (still_open, len(still_open))

        return self.service.until(agreed, f"the alarms to be {expected}")


OPEN = ["firing"]


def ended(ending):
    return ["firing", ending]


@pytest.fixture(scope="module")
def client(broker):
    with closing(KafkaTransport(KafkaConfig(brokers=broker.address))) as transport:
        yield transport


@pytest.fixture
def scene(broker, client, tmp_path):
    return Scene(broker, client, tmp_path)


def mute(scene):
    scene.core.settings["mute"] = [{"nodes": NODES[:6]}]


def delete_nodes(scene):
    write_topology(scene.directory / "ring.csv", nx.path_graph(NODES[6:]))


def forward(scene):
    scene.core.settings["forward_to"] = f"snapshots-of-{scene.core.topic}"


@pytest.mark.parametrize(
    ("change", "ending", "by"),
    [
        (mute, "muted", "reload"),
        (delete_nodes, "reconfigured", "restart"),
        (forward, "reconfigured", "restart"),
    ],
)
def test_a_change_of_config_ends_an_alarm_without_waiting_for_input(scene, change, ending, by):
    with scene.run() as service:
        scene.until(OPEN)
        change(scene)
        if by == "reload":
            service.reload(scene.load)
            scene.until(ended(ending))
    with scene.run() as service:
        scene.until(ended(ending))
        scene.client.send(scene.core.take(150))
        service.until_read(scene.core)
        scene.until(ended(ending))


def test_an_alarm_ends_when_input_stays_away_and_fires_anew_if_the_incident_goes_on(scene, monkeypatch):
    with scene.run():
        scene.until(OPEN)
        with monkeypatch.context() as patch:
            patch.setattr(runner, "_SILENCE_SECONDS", 0.2)
            patch.setattr(runner, "_SILENCE_PERIODS", 0)
            scene.until(ended("no data"))
        scene.client.send(scene.core.take(30))
        scene.until(ended("no data"), OPEN)


@pytest.mark.parametrize(("backfill", "life"), [("0s", ended("reconfigured")), ("1d", OPEN)])
def test_after_a_reset_an_alarm_ends_unless_the_history_raises_it_again(scene, backfill, life):
    with scene.run():
        scene.until(OPEN)
    scene.settings["backfill"] = backfill
    with scene.run(reset_state=["core"]) as service:
        service.until(lambda view: not view.streams["core"].catching_up)
        scene.until(life)


@pytest.mark.parametrize("store", ["directory", "topic"])
def test_a_stream_removed_while_the_daemon_is_down_ends_its_alarm_and_never_reopens_it(scene, store):
    scene.settings["state"] = {store: f"state-of-{scene.core.topic}"}
    with scene.run():
        scene.until(OPEN)
    scene.sources.remove(scene.core)
    with scene.run() as service:
        assert scene.until(ended("reconfigured")).retired["core"]
        *_, last = read_all(scene.client, scene.load().kafka.alarm_topic)
        assert json.loads(last.value)["time"] == format_time(START + 259 * PERIOD)
        scene.sources.append(scene.core)
        service.reload(scene.load)
        service.until_read(scene.core)
        scene.until(ended("reconfigured"))
        # The incident goes on, so it is a new alarm.
        scene.client.send(scene.core.take(200))
        service.until_read(scene.core)
        scene.until(ended("reconfigured"), ended("recovered"))


def test_an_alarm_that_no_checkpoint_holds_still_ends_once(scene):
    """As after a crash: the checkpoints are from before it fired, and with the mute it would not fire again."""
    with scene.run():
        scene.until(OPEN)
    for slot in (0, 1):
        DirectoryStore(scene.directory / "state").path("core", slot).unlink()
    mute(scene)
    with scene.run():
        scene.until(ended("reconfigured"))


def test_the_first_release_s_checkpoint_of_a_removed_stream_gets_its_alarm_ended(scene):
    released = Path(__file__).parents[1] / "checkpoint/version-1.checkpoint"
    (scene.directory / "state").mkdir()
    shutil.copy(released, DirectoryStore(scene.directory / "state").path("core", 1))
    scene.sources.remove(scene.core)
    with scene.run():
        scene.until(["reconfigured"])
    assert list(scene.lives()) == [alarm.id for alarm in decode(released.read_bytes()).header.announced]


def test_a_reload_goes_through_when_mutes_and_routes_name_a_node_that_has_left(scene, caplog):
    scene.core.settings |= {
        "mute": [{"nodes": ["r9", "r7"], "links": [["r8", "r9"]]}],
        "detectors": [{"type": "path", "routes": [NODES[:5], NODES[8:]]}, {"type": "shift", "starts": ["r9"]}],
    }
    with scene.run() as service:
        scene.until(OPEN)
        write_topology(scene.directory / "ring.csv", nx.path_graph(NODES[:9]))
        service.reload(scene.load)
        view = service.until(lambda view: view.reload_error or view.streams["core"].detectors == ("path",))
        assert view.reload_error == ""
        assert [mute.nodes for mute in view.streams["core"].stream.mutes] == [("r7",)]
        assert "routes: the topology has no 'r9'" in caplog.text


def test_a_failed_stream_keeps_its_alarm_open_and_a_later_failure_is_retried_as_soon(scene, monkeypatch, caplog):
    monkeypatch.setattr(runner, "_FIRST_RETRY_SECONDS", 0.6)
    monkeypatch.setattr(runner, "_STEADY_SECONDS", 0.0)
    with scene.run() as service:
        scene.until(OPEN)
        for _ in range(2):
            with monkeypatch.context() as patch:
                patch.setattr(Stream, "feed", lambda *_: 1 / 0)
                scene.client.send(scene.core.take(1))
                assert service.until(lambda view: view.streams["core"].failure).streams["core"].paging
            service.until_read(scene.core)
        scene.until(OPEN)
    assert caplog.text.count("next try in 0.6 s") == caplog.text.count("next try in") >= 2


def test_a_deleted_state_directory_is_made_and_filled_again(scene):
    with scene.run() as service:
        scene.until(OPEN)
        (scene.directory / "state").rename(scene.directory / "deleted")
        service.until(lambda _: len(list(scene.directory.glob("state/core-*"))) == 3)
    with scene.run() as service:
        assert service.until_read(scene.core).stream.snapshots == 0
        scene.until(OPEN)
