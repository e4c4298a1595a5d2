"""The status page and the report, in headless Chromium."""

import time
from contextlib import ExitStack
from types import SimpleNamespace

import networkx as nx
import pytest
from playwright.sync_api import expect

from support.browser import chromium
from support.views import FIRED_AT, LEARNING, alarm_view, failed, owned, service_view, stream_view
from topowatchd.web import serve
from topowatchd.web.report import write_report

PATH = ["lisbon", "madrid", "barcelona"]
MARKUP = ["<script>", "</script><script>document.title='run'</script>", '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }}"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with browser.new_page() as opened:
        errors = []
        opened.on("pageerror", lambda error: errors.append(error))
        opened.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        yield opened
        assert errors == []


@pytest.fixture
def daemon():
    with ExitStack() as running:
        daemon = SimpleNamespace(view=service_view(), stop=running.close)
        daemon.url = running.enter_context(serve("127.0.0.1:0", lambda: daemon.view))
        yield daemon


def lit_links(page):
    return page.locator(".map line.lit").all_text_contents()


def test_the_page_refreshes_itself_and_owns_up_when_it_cannot(page, daemon):
    daemon.view = service_view(owned(stream_view()))
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(daemon.url)
    expect(page.locator("main h1")).to_have_text("All quiet")
    assert (page.locator(".map circle").count(), lit_links(page)) == (30, [])

    daemon.view = service_view(owned(stream_view(alarms=[alarm_view(PATH)])))
    expect(page).to_have_title("1 open alarm on core · topowatch")
    expect(page.locator(".place")).to_have_text("lisbon — madrid — barcelona")
    assert lit_links(page) == ["lisbon — madrid", "madrid — barcelona"]
    assert page.locator(".signals path").count() == 3
    assert page.locator("#evidence .evidence").count() == page.locator("#evidence .threshold").count() == 2
    expect(page.locator("#unreachable")).to_be_hidden()

    daemon.stop()
    expect(page.locator("#unreachable")).to_be_visible()
    assert set(requested) == {daemon.url}


def test_names_stay_text(page, daemon, tmp_path):
    name = "</title><script>&=#"
    alarms = [alarm_view(MARKUP, stream=name)]
    stream = stream_view(name, nx.path_graph(MARKUP), alarms, unknown_names=tuple(MARKUP), wrong_clocks={MARKUP[2]: 90})
    daemon.view = service_view(owned(stream), failed(MARKUP[1], MARKUP[2]), reload_error=MARKUP[1])
    write_report(tmp_path / "report.html", stream)
    for url, scripts in ((daemon.url, 1), ((tmp_path / "report.html").as_uri(), 0)):
        page.goto(url)
        page.locator("#alarms a").click()
        expect(page.locator(".place")).to_have_text(" — ".join(MARKUP))
        assert name in page.title()
        assert "<script>" in page.locator(".map text").all_text_contents()
        assert (page.locator("script").count(), page.locator("img").count()) == (scripts, 0)
    page.goto(daemon.url + "?stream=<img src=x>")
    expect(page.locator(".note")).to_contain_text("does not have the stream <img src=x>")


def test_a_link_leads_to_its_own_alarm_even_after_it_ended(page, daemon):
    alarms = [alarm_view(PATH, "ended", resolved=True), alarm_view(["oslo", "stockholm"], "open")]
    elsewhere = stream_view("edge", alarms=[alarm_view(["rome", "milan"], fired_at=FIRED_AT + 5)])
    daemon.view = service_view(owned(stream_view(alarms=alarms)), owned(elsewhere))
    page.goto(daemon.url)
    expect(page.locator(".place")).to_have_text("rome — milan")
    page.goto(daemon.url + "?stream=core&alarm=ended")
    expect(page.locator(".incident .pill")).to_have_text("recovered")
    assert lit_links(page) == ["lisbon — madrid", "madrid — barcelona"]
    page.goto(daemon.url + "?stream=core&alarm=forgotten")
    expect(page.locator(".note")).to_contain_text("Alarm forgotten is no longer kept")
    assert page.locator(".incident").count() == 0


@pytest.mark.parametrize(
    ("view", "headline", "why"),
    [
        (lambda: service_view(connected=False), "Starting", ""),
        (lambda: service_view(), "Standing by", "Other replicas"),
        (lambda: service_view(connected=False, broker_error="timed out"), "Not watching", "timed out"),
        (lambda: service_view(owned(stream_view()), heartbeat=time.time() - 999), "Not watching", "stuck"),
        (lambda: service_view(owned(stream_view(status=LEARNING))), "Not yet watching core", "up to 50m more"),
        (lambda: service_view(owned(stream_view(), last_snapshot=time.time() - 999)), "Not watching core", "No data"),
        (lambda: service_view(owned(stream_view()), failed("edge", "no room")), "Not watching edge", "no room"),
    ],
)
def test_a_blind_daemon_says_why(page, daemon, view, headline, why):
    daemon.view = view()
    page.goto(daemon.url)
    expect(page.locator("main h1")).to_have_text(headline)
    expect(page.locator("main .banner")).to_contain_text(why)


def test_many_streams_and_a_large_graph_make_a_small_page_that_fits_a_phone(page, daemon):
    names = [f"router-{number}.a-long-domain-name.example.org" for number in range(20_000)]
    large = stream_view("large", nx.cycle_graph(names), [alarm_view(names[100:104])])
    daemon.view = service_view(*(owned(stream_view(f"s{number}")) for number in range(200)), owned(large))
    page.set_viewport_size({"width": 390, "height": 800})
    assert len(page.goto(daemon.url).body()) < 100_000
    expect(page.locator(".incident")).to_contain_text("40 of 20,000 nodes")
    assert len(lit_links(page)) == 3
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_text("Show all 201 streams").click()
    expect(page.locator("#streams tr")).to_have_count(202)


def test_a_report_is_one_file_with_every_alarm_in_order(page, tmp_path):
    alarms = [alarm_view(PATH, "first", resolved=True), alarm_view(["oslo", "stockholm"], fired_at=FIRED_AT + 80)]
    write_report(tmp_path / "report.html", stream_view(alarms=alarms))
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".place").all_text_contents() == ["lisbon — madrid — barcelona", "oslo — stockholm"]
    assert requested == [page.url]


def test_a_report_of_a_short_recording_does_not_claim_quiet(page, tmp_path):
    write_report(tmp_path / "report.html", stream_view(status=LEARNING, evidence=()))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text("Nothing was tested on core")


def test_a_long_report_lists_every_alarm_and_pictures_only_some(page, tmp_path):
    alarms = [alarm_view(PATH, f"a{number}", resolved=True) for number in range(120)]
    write_report(tmp_path / "report.html", stream_view(alarms=alarms))
    page.goto((tmp_path / "report.html").as_uri())
    assert [page.locator(part).count() for part in ("#alarms .pill", "#alarms a", ".incident")] == [120, 100, 100]
