"""A dead cable's alarm across a restore, with no tick in between."""

import pytest

from support.daemons import write_config
from support.feeds import PortSource
from support.telemetry import START, feed
from topowatchd.config import load_config
from topowatchd.service.plan import load_blueprints


@pytest.fixture
def ports(tmp_path):
    source = PortSource("ports", "ports", tmp_path, start=START, first=100, every=1000, seed=0, partitions=1)
    source.settings |= {"lateness": 0, "detectors": ["circuit"]}
    return source


def restored(directory, source, earlier=None):
    stream = load_blueprints(load_config(write_config(directory, [source])))["ports"].new_stream()
    if earlier is not None:
        stream.restore_state(earlier.export_state())
    return stream


@pytest.mark.parametrize(
    ("mute", "endings"),
    [
        ({"links": [["ams", "fra"]], "until": START + 86_400}, ["muted"]),
        ({"links": [["mil", "par"]]}, []),
        ({"links": [["ams", "fra"]], "from": START + 1220}, []),
    ],
)
def test_only_a_mute_that_covers_it_now_ends_it(tmp_path, ports, mute, endings):
    [alarm] = feed(before := restored(tmp_path, ports), ports.take(120))
    ports.settings["mute"] = [mute]
    ended = restored(tmp_path, ports, before).end_ruled_out().alarms
    assert [(it.id, it.ending) for it in ended] == [(alarm.id, ending) for ending in endings]


def test_a_cut_that_outlasts_its_mute_fires_anew_and_ends_once(tmp_path, ports):
    [first] = feed(before := restored(tmp_path, ports), ports.take(120))
    ports.settings["mute"] = [{"links": [["ams", "fra"]]}]
    (muted := restored(tmp_path, ports, before)).end_ruled_out()
    del ports.settings["mute"]
    fired, ended = feed(restored(tmp_path, ports, muted), ports.take(200))
    assert (fired.kind, fired.state, ended.ending) == ("down", "firing", "recovered")
    assert first.id != fired.id == ended.id
