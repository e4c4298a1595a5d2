import json
from functools import partial

import networkx as nx
import pytest

from support.telemetry import NODES, RING, write_topology
from topowatchd.config import load_config
from topowatchd.sources.kafka import MemoryTransport, Outage
from topowatchd.stream import Stream


def reload(site, service):
    """Returns once the service has acted on it."""
    calls = []
    service.reload(partial(load_config, site.file))
    service.until(lambda _: service._next_config is None)
    service.reload(lambda: calls.append(True) or load_config(site.file))
    service.until(lambda _: calls)


def test_a_reload_that_changes_nothing_changes_no_alarm(site):
    core = site.source("core")
    site.configure()
    with site.run() as service:
        site.send(core, 270)
        service.until_read(core)
        reload(site, service)
        site.send(core, 300)
        assert service.until_read(core).stream.snapshots == 570
    assert site.alarms() == site.undisturbed_alarms()


def test_an_alarm_on_removed_links_resolves_saying_so(site):
    core = site.source("core")
    site.configure()
    with site.run() as service:
        site.send(core, 290)
        assert service.until_read(core).stream.open_alarms
        write_topology(site.directory / "ring.csv", nx.path_graph(NODES[6:]))
        reload(site, service)
        site.send(core, 5)
        assert not service.until_read(core).stream.open_alarms
    assert json.loads(site.alarms()[-1])["ending"] == "reconfigured"


def assert_all_ended_as_reconfigured(site, open_alarms):
    alarms = [json.loads(alarm) for alarm in site.alarms()]
    ended = [alarm["id"] for alarm in alarms if alarm.get("ending") == "reconfigured"]
    assert ended == [alarm.firing.id for alarm in open_alarms] != []
    assert len(alarms) == 2 * len({alarm["id"] for alarm in alarms})


def test_a_stream_removed_in_an_outage_still_sends_its_alarms_and_their_ends(site):
    class Unwritable(MemoryTransport):
        away = True

        def send(self, messages):
            if self.away:
                raise Outage("no leader")
            return super().send(messages)

    old, _ = site.source("old"), site.source("core")
    site.configure()
    site.send(old, 290)
    with site.run(transport := Unwritable(site.broker)) as service:
        open_alarms = service.until_read(old).stream.open_alarms
        site.sources.remove(old)
        site.configure()
        reload(site, service)
        transport.away = False
        service.until(lambda view: view.connected and site.alarms())
    assert_all_ended_as_reconfigured(site, open_alarms)


def test_removing_a_stream_that_has_failed_ends_its_alarms(site, monkeypatch):
    old, _ = site.source("old"), site.source("core")
    site.configure()
    site.send(old, 290)
    with site.run() as service:
        service.until(lambda view: view.connected)
        open_alarms = service.until_read(old).stream.open_alarms
        monkeypatch.setattr(Stream, "feed", lambda *_: 1 / 0)
        site.send(old, 1)
        service.until(lambda view: view.streams["old"].failure)
        site.sources.remove(old)
        site.configure()
        reload(site, service)
    assert_all_ended_as_reconfigured(site, open_alarms)


def test_a_stream_that_turns_to_forwarding_ends_its_alarms(site):
    core = site.source("core")
    site.configure()
    site.send(core, 290)
    with site.run() as service:
        open_alarms = service.until_read(core).stream.open_alarms
        core.settings["forward_to"] = "snapshots"
        site.configure()
        reload(site, service)
        site.send(core, 5)
        assert not service.until_read(core).stream.open_alarms
    assert_all_ended_as_reconfigured(site, open_alarms)


def test_what_was_learned_is_kept_when_a_link_is_added(site):
    core = site.source("core", baseline="learned", first=750)
    site.configure()
    with site.run() as service:
        site.send(core, 700)
        service.until_read(core)
        write_topology(site.directory / "ring.csv", nx.compose(RING, nx.Graph([("r7", "r10")])))
        reload(site, service)
        site.send(core, 150)
        view = service.until_read(core).stream
    assert view.topology.graph.has_edge("r7", "r10")
    assert any(len(set(NODES[:5]) & set(alarm.firing.nodes)) >= 2 for alarm in view.open_alarms)


def test_streams_come_and_go_while_the_others_carry_on(site):
    core, old = site.source("core", "shared"), site.source("old")
    site.configure()
    new = site.source("new", "shared")
    with site.run() as service:
        site.send(core, 270)
        site.send(new, 400)
        service.until_read(core)
        site.sources.remove(old)
        site.configure()
        reload(site, service)
        assert service.until_read(new).stream.snapshots == 400
        site.send(core, 200)
        assert service.until_read(core).stream.snapshots == 470
        assert service.view().streams.keys() == {"core", "new"}
        assert not any(service.view().streams["core"].stream.rejected.values())
    assert sorted(site.alarms()) == sorted(site.undisturbed_alarms())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("period: 10", "perod: 10", "unknown key 'perod'"),
        ("ring.csv", "gone.csv", "gone.csv"),
        ("period: 10", "period: 20", "--reset-state core"),
        ("group: site", "group: other", "`kafka` needs a restart"),
    ],
)
def test_a_bad_config_leaves_the_old_one_running(site, old, new, cause):
    core = site.source("core")
    site.configure()
    good = site.file.read_text()
    with site.run() as service:
        service.until(lambda view: view.connected)
        site.file.write_text(good.replace(old, new))
        reload(site, service)
        assert cause in service.view().reload_error
        site.send(core, 450)
        service.until_read(core)
        site.file.write_text(good)
        reload(site, service)
        assert service.view().reload_error == ""
    assert site.alarms() == site.undisturbed_alarms()
