"""The report of a replay."""

import re

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from support.browser import PHONE
from support.streams import PERIOD, START, Driver, planted, ring
from support.views import FIRED_AT, alarm_view, stream_view
from topowatchd.cli import main
from topowatchd.stream.backtest import assess
from topowatchd.web.report import write_report


def banner_of(path):
    return re.search(r'<section class="banner (\w+)">\s*<h1>(.*?)</h1>', path.read_text()).groups()


def alarms(count):
    return [
        alarm_view(["oslo", "stockholm"], f"a{n}", resolved=True, fired_at=FIRED_AT + 100 * n) for n in range(count)
    ]


@pytest.mark.parametrize(
    ("rows", "banner"),
    [
        (3, ("warning", "Nothing was tested")),
        (200, ("warning", "No alarms, but not fully tested")),
        (1300, ("good", "No alarms")),
    ],
)
def test_a_report_names_its_file_and_says_all_that_the_terminal_does(page, tmp_path, rows, banner):
    table = np.column_stack([START + PERIOD * np.arange(rows), planted(rows, 4, 0, 0)])
    np.savetxt(tmp_path / "week 3.csv", table, "%d", ",", header="time,a,b,c,stranger", comments="")
    (tmp_path / "net.csv").write_text("source,target\na,b\nb,c\nc,c\n")
    arguments = [tmp_path / "week 3.csv", "--topology", tmp_path / "net.csv", "--report", tmp_path / "report.html"]
    *said, _wrote = CliRunner().invoke(main, ["replay", *map(str, arguments)]).output.splitlines()
    page.goto((tmp_path / "report.html").as_uri())
    assert (page.title(), banner_of(tmp_path / "report.html")) == ("Replay of week 3.csv · topowatch", banner)
    assert any("self-loops" in line for line in said) and any("Time in alarm" in line for line in said) == (rows > 3)
    assert [line for line in said if line not in page.locator("main").inner_text()] == []


@pytest.mark.parametrize(
    ("raised", "banner"),
    [
        (5, ("waiting", "5 alarms, within the budget")),
        (7, ("waiting", "7 alarms, about what the budget allows")),
        (11, ("alarm", "11 alarms, more than chance explains")),
    ],
)
def test_a_report_is_red_only_beyond_the_budget(tmp_path, raised, banner):
    write_report(tmp_path / "report.html", stream_view(alarms=alarms(raised), budget_ticks=1000))
    assert banner_of(tmp_path / "report.html") == banner
    assert f"Time in alarm: {raised * 60 / 50_000:.1%} ({raised}m)." in (tmp_path / "report.html").read_text()


def test_empty_rows_earn_no_allowance():
    rows = planted(300, 4, 0, 0)
    rows[100:200] = np.nan
    driver = Driver(ring(4), false_alarm_every=100)
    driver.stream.feed_ticks(START + PERIOD * np.arange(300.0), rows)
    assert assess(driver.stream.view(), []).allowed == 2


def test_a_long_report_is_one_file_that_lists_every_alarm_and_steps_through_those_pictured(page, tmp_path, monkeypatch):
    monkeypatch.setattr("topowatchd.web.page.render.MAX_PICTURED", 4)
    write_report(tmp_path / "report.html", stream_view(alarms=alarms(6)))
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "report.html").as_uri())
    assert [page.locator(part).count() for part in ("#alarms .pill", "#alarms a", ".incident")] == [6, 4, 4]
    page.locator("#alarms a").first.click()
    for step, reached in (("Next", "a1"), ("Next", "a2"), ("Previous", "a1")):
        page.locator(":target").get_by_text(step).first.click()
        expect(page.locator(f"#alarm-{reached} .headline")).to_be_in_viewport()
    expect(page.locator(":target .canvas .link.cause")).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert requested == [(tmp_path / "report.html").as_uri()]
