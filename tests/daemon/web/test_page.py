"""The status page, in headless Chromium."""

import re
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import networkx as nx
import numpy as np
import pytest
from playwright.sync_api import expect

from support.browser import PHONE, marked, poor_contrast, refresh
from support.prometheus import get
from support.views import FIRED_AT, LEARNING, alarm_view, current, failed, owned, service_view, stream_view
from topowatchd.config.silences import SilencesConfig
from topowatchd.stream.signals import Series, Signals
from topowatchd.web.page.runbooks import RUNBOOKS
from topowatchd.web.report import write_report

PATH = ["lisbon", "madrid", "barcelona"]
ON_PATH = "Moving together: lisbon, madrid and barcelona"
MARKUP = ["<script>", "</script><script>document.title='run'</script>", '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }}"]
LONG_NAMES = [f"core-rtr{n % 50:02d}.site{n // 50}.backbone.example.net" for n in range(2000)]
LARGE = stream_view(
    "large",
    nx.relabel_nodes(nx.grid_2d_graph(40, 50), lambda place: LONG_NAMES[50 * place[0] + place[1]]),
    [alarm_view(LONG_NAMES[100:104], stream="large")],
)


@pytest.fixture(autouse=True)
def present(monkeypatch, troubled):
    """The daemon's clock, set to just after the real stream's last tick."""
    clock, ahead = time.time, troubled.last_time - time.time()
    monkeypatch.setattr(time, "time", lambda: clock() + ahead)


def tab_to(page, target):
    for _ in range(100):
        page.keyboard.press("Tab")
        if target.evaluate("(it) => it === document.activeElement"):
            return
    raise AssertionError(f"the Tab key does not reach {target}")


def test_the_page_refreshes_itself_and_owns_up_when_it_cannot(page, daemon):
    daemon.view = service_view(current(stream_view()))
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(daemon.url)
    expect(page.locator("main h1")).to_have_text("All quiet")
    expect(page.locator(".canvas .dot")).to_have_count(30)
    page.get_by_text("How close each detector").click()
    page.locator("main h1").dblclick(position={"x": 10, "y": 10})

    daemon.view = service_view(current(stream_view(alarms=[alarm_view(PATH)])))
    refresh(page)
    expect(page).to_have_title("1 open alarm on core · topowatch")
    expect(page.locator("main .banner.alarm h1")).to_have_text("1 open alarm on core")
    assert marked(page, "cause") == {*PATH, "lisbon–madrid", "barcelona–madrid"}
    expect(page.locator(".incident .line")).to_have_count(3)
    expect(page.locator("#evidence .threshold").first).to_be_attached()
    expect(page.locator("#unreachable")).to_be_hidden()

    daemon.stop()
    page.clock.fast_forward(2000)
    expect(page.locator("#unreachable")).to_be_visible()
    assert all(url.startswith(daemon.url) for url in requested)


def test_a_refresh_disturbs_nothing_that_somebody_is_doing(page, daemon):
    first, second = alarm_view(PATH, "first"), alarm_view(["oslo", "stockholm"], "second", fired_at=FIRED_AT + 50)
    daemon.view = service_view(current(stream_view(alarms=[first])))
    page.goto(daemon.url)
    page.get_by_role("button", name="Zoom in on the map").click()
    page.get_by_role("searchbox").fill("half a na")
    page.locator(".summary").dblclick(position={"x": 10, "y": 10})
    link = page.locator("#row-first a").element_handle()
    link.evaluate("(it) => it.focus({ preventScroll: true })")

    daemon.view = service_view(current(stream_view(alarms=[first, second])))
    refresh(page)
    expect(page.locator("#banners a")).to_contain_text("Moving together: oslo and stockholm")
    expect(page.locator(".headline")).to_have_text(ON_PATH)
    expect(page.locator(".canvas")).to_have_class(re.compile("zoomed"))
    expect(page.get_by_role("searchbox")).to_have_value("half a na")
    assert page.evaluate("String(getSelection())") == "lisbon"
    assert link.evaluate("(it) => it === document.activeElement")

    # Once its alarm has ended and nobody is there, the page moves on.
    daemon.view = service_view(current(stream_view(alarms=[alarm_view(PATH, "first", resolved=True), second])))
    refresh(page)
    expect(page.locator(".ending")).to_be_visible()
    page.clock.fast_forward("06:00")
    refresh(page)
    expect(page.locator(".headline")).to_contain_text("oslo")

    # A click that straddles a refresh, which would move its link, still lands.
    page.locator("#row-first a").hover()
    page.mouse.down()
    newer = [alarm_view(PATH, f"newer{number}", fired_at=FIRED_AT + 60) for number in range(3)]
    daemon.view = service_view(current(stream_view(alarms=[first, second, *newer])))
    with page.expect_response(re.compile("stream=core")):
        page.clock.fast_forward(2000)
    page.wait_for_timeout(300)
    page.mouse.up()
    expect(page).to_have_url(re.compile("alarm=first"))


def test_a_cut_is_told_by_cause_size_effects_and_what_to_do(page, daemon, troubled):
    silences = SilencesConfig(alertmanager="http://127.0.0.1:1/am/", grafana="http://127.0.0.1:1")
    daemon.view = service_view(owned(troubled), silences=silences)
    page.goto(daemon.url)
    card, id = page.locator(".incident"), troubled.open_alarms[0].firing.id
    order = (
        r"Link down: frankfurt – zurich.*Before\s+[\d.]+ Gbit/s\s+When it fired\s+0 bit/s\s+Now\s+0 bit/s.*Effects"
        rf".*lyon → zurich.*{re.escape(RUNBOOKS['down'])}.*zurich:Ethernet1.*Quiet it.*How it was found"
    )
    assert re.search(order, card.inner_text(), re.DOTALL)
    expect(card.locator(".canvas .dot")).to_have_count(30)
    assert marked(page, "cause") == {"frankfurt–zurich"}
    assert marked(page, "route") == {"frankfurt–paris", "lyon–paris", "lyon–zurich"}
    assert marked(page, "dead") == {"frankfurt–zurich", "rome–zagreb"}
    assert marked(page, "muted") == {"oslo", "copenhagen–oslo", "oslo–stockholm"}
    assert (
        page.get_by_role("link", name="Silence in Grafana")
        .get_attribute("href")
        .startswith(
            f"http://127.0.0.1:1/alerting/silence/new?alertmanager=grafana&matcher=stream%3Dcore&matcher=id%3D{id}&comment="
        )
    )
    expect(page.locator("#mutes tbody tr")).to_have_text(
        [
            re.compile(r"in force\s+OSLO\s+upgrade\s+until 2027-01-15 09:00:00"),
            re.compile(r"to come\s+lisbon – porto\s+backups\s+from 2027-01-16 08:00:00\s+until .*08:01:00, every 1d"),
        ]
    )
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert poor_contrast(page) == []

    daemon.view = service_view(owned(replace(troubled, last_time=time.time() - 500)))
    refresh(page)
    expect(card.locator(".size dt")).to_have_text(["Before", "When it fired", "Last seen"])


def test_dead_cables_silent_ports_and_coarse_devices_are_named_on_the_page_and_in_the_report(
    page, daemon, troubled, tmp_path
):
    old = troubled.recent_alarms[0].firing.id
    stream = replace(troubled, silent_ports=("riga:Ethernet2",), coarse_devices={"dublin": "its counters repeat"})
    daemon.view = service_view(owned(stream))
    write_report(tmp_path / "report.html", stream)
    for url in (f"{daemon.url}?stream=core&alarm={old}", (tmp_path / "report.html").as_uri()):
        page.goto(url)
        expect(page.locator("#down tr", has_text="rome")).to_have_text(
            re.compile(r"rome – zagreb rome:Ethernet\d, zagreb:Ethernet\d\s+2027-01-15 08:10:00.*none open", re.DOTALL)
        )
        expect(page.locator("#down tr", has_text="frankfurt").first.locator("td").last).to_have_text("open")
        expect(page.locator(f"#alarm-{old} .ending")).to_have_text(re.compile(r"new normal\.\s+It is still down"))
        expect(page.locator("#silent")).to_contain_text("riga:Ethernet2")
        expect(page.locator("#coarse")).to_contain_text("dublin: its counters repeat")
    page.goto(daemon.url)
    expect(page.locator(".banner.warning", has_text="still down")).to_contain_text("No alarm is open for rome – zagreb")


def test_everything_can_be_done_by_keyboard_alone(page, daemon, troubled):
    daemon.view = service_view(owned(troubled))
    page.goto(daemon.url)
    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type("zur\n")
    expect(page.locator("#place .headline")).to_have_text("zurich")
    expect(page.locator(".neighbours tr", has_text="frankfurt")).to_have_text(
        re.compile(r"0 bit/s\s+usually 1[\d.]+ G")
    )
    tab_to(page, page.locator(".alarms a"))
    page.keyboard.press("Enter")

    tab_to(page, page.locator(".incident .canvas"))
    dot = page.locator("[data-name=zurich]")
    page.keyboard.press("+")
    x = float(dot.get_attribute("cx"))
    page.keyboard.press("ArrowLeft")
    assert float(dot.get_attribute("cx")) > x + 30

    tab_to(page, page.get_by_role("button", name="Copy mute"))
    page.keyboard.press("Enter")
    tab_to(page, page.locator(".incident .plots"))
    value = page.locator(".incident .value").first
    expect(value).to_have_text(re.compile(r"^0 bit/s, usually [\d.]+ Gbit/s"))
    for _ in range(3):
        page.keyboard.press("Shift+ArrowLeft")
    refresh(page)
    expect(page.locator(".incident .readout")).to_contain_text("08:29:50")
    expect(value).to_have_text(re.compile(r"^[\d.]+ Gbit/s"))
    expect(page.locator(".incident .plots")).to_be_focused()

    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.press("Control+V")
    expect(page.get_by_role("searchbox")).to_have_value(re.compile(r"^- \{links: \[\[frankfurt, zurich\]\], until: "))


def test_a_router_a_link_and_a_port_are_each_a_click_away(page, daemon, troubled):
    daemon.view = service_view(owned(troubled))
    page.goto(daemon.url)
    page.locator(".canvas text", has_text="lyon").click()
    expect(page.locator("#place .headline")).to_have_text("lyon")
    expect(page.locator(".neighbours td:first-child > a")).to_have_count(3)
    expect(page.locator("#place .alarms a")).to_have_text("Link down: frankfurt – zurich")
    page.locator(".neighbours tr", has_text="zurich").get_by_text("Ethernet").first.click()
    expect(page.locator("#place .pill").first).to_have_text("port")
    expect(page.locator(".plots figure", has_text="lyon → zurich")).to_have_text(re.compile(r"Gbit/s, usually"))
    page.locator(".canvas a", has_text="hamburg – berlin").or_(
        page.locator(".canvas a", has_text="berlin – hamburg")
    ).click()
    expect(page.locator("#place .pill").first).to_have_text("link")
    expect(page.locator("#place")).to_contain_text("Its alarms None.")


def test_one_spike_does_not_flatten_a_chart_which_can_be_read_and_zoomed(page, daemon):
    values = (6.7 + np.arange(400) % 4)[:, None].astype(np.float32)
    values[100] = 6099
    signals = Signals((Series("lisbon"),), FIRED_AT + 10.0 * np.arange(-390, 10), values, (FIRED_AT - 99, FIRED_AT))
    daemon.view = service_view(current(stream_view(alarms=[replace(alarm_view(PATH), signals=signals)], unit="ms")))
    page.goto(daemon.url)
    plot = page.locator(".incident .plots svg")
    expect(plot.locator(".scale")).to_have_text(["6.7 ms", "10.5 ms"])
    expect(plot.locator(".beyond")).to_have_text("▲ off the scale: 6,100 ms")
    expect(page.locator(".incident")).to_contain_text("to 2023-11-14 22:13:20, only highs and lows are kept")
    page.get_by_role("button", name="Full scale").click()
    expect(plot.locator(".scale")).to_have_text(["6.7 ms", "6,100 ms"])

    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 30)
    page.mouse.up()
    expect(plot.locator(".scale")).to_have_text(["6.7 ms", "9.7 ms"])
    expect(page.locator(".incident .value")).to_have_text(re.compile(r"^[6-9]\.7 ms, usually"))
    assert 30 < plot.locator(".line").get_attribute("d").count("L") < 60


@contextmanager
def behind_a_prefix(url):
    """A reverse proxy that answers under /noc/topowatch, and nowhere else."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            rest = re.fullmatch("/noc/topowatch/?(.*)", self.path)
            status, body = get(url + rest[1]) if rest else (404, "")
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/noc/topowatch/"
        finally:
            server.shutdown()


def test_a_large_network_can_be_explored_on_a_phone_behind_a_path_prefix(page, daemon):
    daemon.view = service_view(*(current(stream_view(f"s{number}")) for number in range(200)), current(LARGE))
    page.set_viewport_size(PHONE)
    refused = []
    page.on("response", lambda response: response.ok or refused.append(response.url))
    with behind_a_prefix(daemon.url) as url:
        assert len(page.goto(url).body()) < 120_000
        expect(page.locator(".tools")).to_contain_text("24 of 2,000 nodes, ringed in the small map")
        expect(page.locator(".inset .ring")).to_be_visible()
        labels = page.locator(".canvas text")
        assert {f"core-rtr0{n}.site2" for n in range(4)} <= set(labels.all_text_contents())
        assert min(label.bounding_box()["height"] for label in labels.all()) >= 12
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        page.get_by_role("button", name="Whole network").click()
        expect(page.locator(".canvas .ring")).to_be_visible()
        for _ in range(3):
            page.get_by_role("button", name="Zoom in on the map").click()
        frame, seen = page.locator(".inset .frame").bounding_box(), set(labels.all_text_contents())
        assert len(seen) > 8
        page.locator(".canvas").drag_to(
            page.locator(".canvas"), source_position={"x": 170, "y": 190}, target_position={"x": 20, "y": 20}
        )
        refresh(page)
        assert page.locator(".inset .frame").bounding_box() != frame and set(labels.all_text_contents()) != seen

        page.get_by_role("searchbox").fill("rtr07 site31")
        page.get_by_role("button", name="Find").click()
        expect(page.locator("#place .headline")).to_have_text("core-rtr07.site31.backbone.example.net")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        page.get_by_text("Show all 201 streams").click()
        expect(page.locator("#streams tbody tr")).to_have_count(201)
        page.get_by_text("alarms as JSON").click()
        assert page.url == url + "api/alarms" and refused == []


def test_names_stay_text(page, daemon, tmp_path):
    name, names = "</title><script>&=#'", [*MARKUP, *map(str, range(60))]
    alarms = [alarm_view(MARKUP, stream=name)]
    stream = stream_view(name, nx.path_graph(names), alarms, unknown_names=tuple(MARKUP), wrong_clocks={MARKUP[2]: 90})
    daemon.view = service_view(current(stream), failed(MARKUP[1], MARKUP[2]), reload_error=MARKUP[1])
    write_report(tmp_path / "report.html", stream, source=MARKUP[2], notes=MARKUP)
    for url, scripts in (((tmp_path / "report.html").as_uri(), 2), (daemon.url, 1)):
        page.goto(url)
        page.locator("#alarms a").click()
        expect(page.locator(".summary")).to_contain_text(", ".join(MARKUP))
        expect(page.locator(".inset .ring")).to_be_attached()
        assert (page.locator("script").count(), page.locator("img").count()) == (scripts, 0)
    assert name in page.title()
    page.locator(".canvas text").get_by_text("<script>", exact=True).click()
    expect(page.locator("#place .headline")).to_have_text("<script>")
    for query in ("stream=<img src=x>", "find=<img src=y>", "place=<img src=x>", "alarm=<img src=x>"):
        page.goto(f"{daemon.url}?{query}")
        expect(page.locator("#notice, #matches")).to_contain_text("<img src=")


def test_a_link_leads_to_its_own_alarm_however_old(page, daemon):
    ended = [alarm_view(PATH, f"a{n}", resolved=True, fired_at=FIRED_AT - 100 * (60 - n)) for n in range(60)]
    elsewhere = stream_view("edge", alarms=[alarm_view(["rome", "milan"], fired_at=FIRED_AT + 5)])
    daemon.view = service_view(current(stream_view(alarms=[*ended, alarm_view(PATH, "open")])), current(elsewhere))
    page.goto(daemon.url)
    expect(page.locator(".headline")).to_have_text("Moving together: rome and milan")
    page.goto(daemon.url + "?stream=core")
    for _ in range(2):
        page.get_by_role("link", name="Older").click()
    page.locator("#row-a0 a").click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#alarm-a1 .pill").first).to_have_text("recovered")
    page.goto(daemon.url + "?stream=core&alarm=forgotten")
    expect(page.locator("#notice")).to_contain_text("Alarm forgotten is no longer kept")
    assert page.locator(".incident").count() == 0


@pytest.mark.parametrize(
    ("view", "headline", "why"),
    [
        (lambda: service_view(connected=False), "Starting", ""),
        (lambda: service_view(), "Standing by", "Other replicas"),
        (lambda: service_view(connected=False, broker_error="timed out"), "Not watching", "timed out"),
        (lambda: service_view(current(stream_view()), heartbeat=time.time() - 999), "Not watching", "stuck"),
        (lambda: service_view(current(stream_view(status=LEARNING))), "Not yet watching core", "up to 50m more"),
        (lambda: service_view(current(stream_view(), last_snapshot=time.time() - 999)), "Not watching core", "No data"),
        (lambda: service_view(owned(stream_view(last_time=time.time() - 39_601))), "Not watching core", "is 11h old"),
        (lambda: service_view(current(stream_view()), failed("edge", "no room")), "Not watching edge", "no room"),
    ],
)
def test_a_blind_daemon_says_why(daemon, view, headline, why):
    daemon.view = view()
    [(tone, text)] = re.findall(r'<section class="banner (\w+)">(.*?)</section>', get(daemon.url)[1], re.DOTALL)
    assert tone != "good" and f">{headline}</h1>" in text and why in text
