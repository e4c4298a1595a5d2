"""What the page makes of each kind of alarm that a real stream raises."""

import re
from dataclasses import replace

import msgspec
import networkx as nx
import numpy as np
import pytest
import yaml

from support.cabled import Cabled
from support.prometheus import DEPLOY
from support.streams import PERIOD, START, Driver, planted, ring, snapshot
from support.views import alarm_view, stream_view
from topowatch.alarm import Effect
from topowatch.wording import OCTETS
from topowatchd.config.silences import SilencesConfig
from topowatchd.config.yaml_file import read_yaml
from topowatchd.simulation import Fault
from topowatchd.stream.history import AlarmHistory
from topowatchd.web.page.alarm_card import alarm_card
from topowatchd.web.page.atlas import Atlas, Atlases
from topowatchd.web.page.place_card import place_card
from topowatchd.web.page.quieting import quieting
from topowatchd.web.page.runbooks import RUNBOOKS
from topowatchd.web.page.search import search

FLOOD = ("copenhagen", "hamburg", "berlin", "warsaw")
DETOUR = {"frankfurt–paris", "lyon–paris", "lyon–zurich"}
ROUTER = {"manchester", "amsterdam–manchester", "dublin–manchester", "london–manchester"}


def card_of(view):
    [alarm] = view.open_alarms
    return alarm_card(view, Atlas(view.topology), alarm, live=True)


def marked(card, role):
    data = card.map.data
    return {name for name, roles in data["nodes"] if role in roles} | {
        "–".join(ends) for ends, roles in data["links"] if role in roles
    }


def mute_of(view, directory):
    """The entry that the page offers, as the config's reader takes it."""
    offered = quieting(view, Atlas(view.topology), view.open_alarms[0], SilencesConfig(), view.last_time).mute
    (directory / "pasted.yaml").write_text(f"mute:\n      {offered}\n")
    return read_yaml(directory / "pasted.yaml")["mute"]


@pytest.mark.parametrize(
    ("kind", "at", "headline", "cause", "route"),
    [
        ("cut", ("frankfurt", "zurich"), "Link down: frankfurt – zurich", {"frankfurt–zurich"}, DETOUR),
        ("member", ("copenhagen", "oslo"), "Part of a bundle down: copenhagen – oslo", {"copenhagen–oslo"}, set()),
        ("router", ("manchester",), "Router down: manchester", ROUTER, set()),
        ("router loss", ("manchester",), "Traffic lost in manchester", {"manchester"}, set()),
        ("link loss", ("paris", "london"), "Traffic lost on paris → london", {"london–paris"}, set()),
        ("errors", ("paris", "london"), "Errors on london – paris", {"london–paris"}, set()),
        ("split", ("zagreb", "vienna"), "Traffic split differently at zagreb", {"zagreb"}, set()),
        (
            "flood",
            FLOOD,
            f"Surge along {' → '.join(FLOOD)}",
            {"copenhagen"},
            {"copenhagen–hamburg", "berlin–hamburg", "berlin–warsaw"},
        ),
    ],
)
def test_each_fault_is_named_and_drawn_and_its_mute_ends_it(tmp_path, kind, at, headline, cause, route):
    network = Cabled(tmp_path, [Fault(kind, at, 170, 999)])
    stream = network.watch(180, detectors=["circuit", "shift"])
    card = card_of(stream.view())
    assert (card.headline, marked(card, "cause"), marked(card, "route")) == (headline, cause, route)
    assert re.fullmatch(r"[\d.]+ ([MG]?bit|errors)/s", card.size.fired) and card.size.before != card.size.fired
    assert card.has_before and card.size.now
    assert card.chart["rows"][0]["label"].endswith("in minus out") == ("loss" in kind)

    muted = network.stream(detectors=["circuit", "shift"], mute=mute_of(stream.view(), tmp_path))
    muted.restore_state(stream.export_state())
    assert [(it.state, it.ending) for it in muted.feed_ticks(*network.take(60)).alarms] == [("resolved", "muted")]


def test_a_detour_is_drawn_even_if_its_links_are_not_among_the_largest_effects(troubled):
    [alarm] = troubled.open_alarms
    bare = replace(alarm, firing=msgspec.structs.replace(alarm.firing, effects=()))
    assert marked(card_of(replace(troubled, open_alarms=(bare,))), "route") == DETOUR


def test_two_routers_that_are_down_together_are_not_taken_for_a_cable(tmp_path):
    network = Cabled(tmp_path, [Fault("router", (router,), 60, 99) for router in ("lyon", "zurich")])
    view = network.watch(70, detectors=["circuit"]).view()
    assert re.fullmatch("Routers down: (lyon and zurich|zurich and lyon)", card_of(view).headline)
    assert sorted(mute_of(view, tmp_path)[0]["nodes"]) == ["lyon", "zurich"]


def test_the_mute_of_a_correlation_ends_it(tmp_path):
    rows = (planted(300, 16, 100, 300) - 1e6) / 1e4
    records = [snapshot(tick, row) for tick, row in enumerate(rows)]
    settings = {"baseline": "standard-normal", "detectors": ["path"], "false_alarm_every": 10**6}
    driver = Driver(ring(16), **settings).feed(records[:200])
    assert card_of(driver.stream.view()).size.measure == "Correlation"
    driver.config = Driver(ring(16), **settings, mute=mute_of(driver.stream.view(), tmp_path)).config
    driver.restart()
    assert [it.ending for it in driver.feed(records[200:]).alarms] == [None, "muted"]


def test_names_in_a_mute_stay_text(tmp_path):
    names = [
        "yes",
        "010",
        "4e-5",
        "1:30",
        "null",
        "a, b",
        "x]}",
        "k: v",
        "#c",
        "*ref",
        "é\u2028\n\t",
        "2027-01-01",
        " ",
    ]
    view = stream_view(graph=nx.path_graph(names), alarms=[alarm_view(names)])
    assert mute_of(view, tmp_path)[0]["nodes"] == names


def test_octets_are_shown_as_bits_in_sizes_and_charts():
    alarm = alarm_view(["oslo"])
    record = msgspec.structs.replace(alarm.firing, kind="surge", effects=(Effect("oslo", 8e6, 2.4e9),))
    signals = replace(alarm.signals, values=np.full_like(alarm.signals.values, 1e6))
    card = card_of(stream_view(alarms=[replace(alarm, firing=record, signals=signals)], unit=OCTETS))
    assert (card.size.before, card.size.fired, card.size.by) == ("8 Mbit/s", "2.4 Gbit/s", "300-fold")
    assert [(row["unit"], row["values"][0]) for row in card.chart["rows"]] == [("bit/s", 8e6)]


def test_a_port_and_a_router_are_charted_from_their_own_counters(tmp_path):
    network = Cabled(tmp_path)
    history, times = AlarmHistory(network.topology, whole=False), START + PERIOD * np.arange(20.0)
    cabling, rates = network.simulator.cabling, network.simulator.take(20)
    history.remember_ports(times, cabling, rates)
    history.remember(times, np.full((20, len(network.topology.nodes)), np.nan))
    view = stream_view(topology=network.topology, recent=history.recent())
    port, router = (place_card(view, Atlas(view.topology), name).chart["rows"] for name in ("oslo:Ethernet0", "oslo"))
    assert [row["label"] for row in port] == [f"oslo:Ethernet0 {it}" for it in ("sends", "receives", "errors")]
    np.testing.assert_allclose(port[1]["values"], rates["in"][:, cabling.index["oslo:Ethernet0"]], rtol=1e-6)
    own = [name.startswith("oslo:") for name in cabling.ports]
    np.testing.assert_allclose(router[1]["values"], rates["out"][:, own].sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Lyon.example.net", ["lyon"]),
        ("bu", ["hamburg", "budapest"]),
        ("lyon:Et1", ["lyon:Ethernet1"]),
        ("lyon – zurich", ["lyon->zurich"]),
        ("lyon zur", ["lyon->zurich", "zurich->lyon"]),
        ("atlantis", []),
        ("  ", []),
    ],
)
def test_search(troubled, text, found):
    assert sorted(match.name for match in search(text, [troubled], Atlases())) == sorted(found)


def test_what_to_check_next_is_the_alert_rules_runbook():
    groups = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    kinds = ((re.search(r'kind="(\w+)"', rule["expr"]), rule) for group in groups for rule in group["rules"])
    assert {kind[1]: rule["annotations"]["runbook"] for kind, rule in kinds if kind} == RUNBOOKS
