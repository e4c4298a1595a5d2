"""A running service, from the page's side: through a restart and a reload, and from a notification to quiet."""

import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import parse_qs

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from support.browser import refresh
from support.cabled import SETTINGS, Cabled
from support.daemons import running, write_config
from support.prometheus import alertmanager, get, prometheus, webhook
from support.streams import PERIOD
from support.views import service_view
from support.waiting import free_port, wait_for
from topowatchd.config import load_config
from topowatchd.simulation import Fault
from topowatchd.sources.kafka import MemoryBroker, MemoryTransport, Message
from topowatchd.web import serve

FRANKFURT, ROME, RIGA = ("frankfurt", "zurich"), ("rome", "zagreb"), ("helsinki", "riga")


class Site:
    """One stream on links, whose page stays at one address while services come and go."""

    def __init__(self, directory, name, faults, **config):
        self.name, self._directory, self._config = name, directory, config
        self.settings = {"topic": "ports", **SETTINGS, "detectors": ["circuit"]}
        self.network, self.service = Cabled(directory, faults), None
        self._client = MemoryTransport(MemoryBroker())
        self._client.create("ports", 1)

    def write_config(self):
        kafka = {"group": "site", "alarm_topic": "alarms"}
        return write_config(self._directory, [self], kafka=kafka, listen="127.0.0.1:0", **self._config)

    def view(self):
        return self.service.view() if self.service else service_view(connected=False)

    @contextmanager
    def run(self):
        with running(load_config(self.write_config()), MemoryTransport(self._client.broker)) as self.service:
            self._until(lambda stream: True)
            yield
        self.service = None

    def _until(self, condition):
        def holds(view):
            owned = view.streams.get(self.name)
            return owned and owned.stream and not owned.catching_up and condition(owned.stream)

        self.service.until(holds)

    def send_until(self, stop):
        records = self.network.records(stop - self.network.simulator.tick)
        self._client.send([Message("ports", self.name.encode(), record) for record in records])
        self._until(lambda stream: stream.last_time == self.network.start + (stop - 1) * PERIOD)

    def mute(self, pasted):
        self.settings["mute"] = yaml.safe_load(pasted)
        self.service.reload(partial(load_config, self.write_config()))
        self._until(lambda stream: stream.mutes)


def cuts(*spans):
    return [Fault("cut", *span) for span in spans]


@pytest.mark.parametrize("state", [{"directory": "state"}, {"topic": "state"}], ids=["directory", "topic"])
def test_history_and_the_reader_s_place_last_through_a_restart_and_a_reload(page, tmp_path, state):
    site = Site(tmp_path, "core", cuts((ROME, 40, 50), (RIGA, 90, 100), (FRANKFURT, 150, 999)), state=state)

    def history():
        """The list, and each alarm's chart by its link."""
        links = page.locator("#alarms a").evaluate_all("(links) => links.map((it) => it.href)")
        charts = {link: re.search("<tw-charts.*", get(link)[1].partition('id="stream"')[0])[0] for link in links}
        return page.locator("#alarms").inner_text(), charts

    with serve("127.0.0.1:0", site.view) as url:
        with site.run():
            site.send_until(160)
            page.goto(url)
            before = history()
            assert len(before[1]) == 3
            page.locator(".incident .plots").scroll_into_view_if_needed()
            chart = page.locator(".incident .line").first.element_handle()
            top = page.locator(".incident .plots").bounding_box()["y"]
            assert page.evaluate("scrollY") > 200

        refresh(page)
        expect(page.locator("#notice")).to_contain_text("not loaded yet")
        expect(page.locator("#content")).to_have_attribute("data-stale", "")
        assert "replica" not in page.locator("main").inner_text() and chart.evaluate("(it) => it.isConnected")

        with site.run():
            refresh(page)
            expect(page.locator("[data-stale], #notice")).to_have_count(0)
            assert page.locator(".incident .plots").bounding_box()["y"] == pytest.approx(top, abs=2)
            assert history() == before

            site.mute("- {nodes: [oslo], reason: upgrade}")
            page.reload()
            expect(page.locator("#mutes")).to_contain_text("upgrade")
            assert history() == before
            site.send_until(165)
            refresh(page)
            expect(page.locator(".incident .readout")).to_contain_text("08:27:20")


def test_from_a_notification_a_silence_and_a_mute_each_stop_the_paging(page, tmp_path):
    faults = cuts((ROME, 40, 999), (FRANKFURT, 60, 80), (FRANKFURT, 400, 999), (RIGA, 420, 999))
    with webhook() as (pager, notified), alertmanager(tmp_path, pager) as router:
        site = Site(tmp_path, 'core & "edge"', faults, silences={"alertmanager": f"http://{router}"})
        listen, api = f"127.0.0.1:{free_port()}", httpx.Client(base_url=f"http://{router}/api/v2", trust_env=False)

        def paged():
            return [it for it in notified if it["labels"]["alertname"] == "TopowatchCircuitDown"]

        with api, serve(listen, site.view) as url, site.run():
            site.send_until(50)
            page.goto(url)
            # Debian's Alertmanager has no forms, so the test submits what the link would fill in.
            address, _, query = page.get_by_text("Silence in Alertmanager").get_attribute("href").partition("?")
            form = {key: value for key, [value] in parse_qs(query).items()}
            pairs = re.findall(r'(\w+)=("(?:\\.|[^"])*")', form["filter"])
            silence = {
                "matchers": [{"name": name, "value": json.loads(value), "isRegex": False} for name, value in pairs],
                "startsAt": datetime.now(UTC).isoformat(),
                "endsAt": (datetime.now(UTC) + timedelta(hours=1)).isoformat(),
                "createdBy": "on call",
                "comment": form["comment"],
            }
            assert address == f"http://{router}/#/silences/new"
            silenced = api.post("/silences", json=silence).json()["silenceID"]

            site.send_until(70)
            with prometheus(tmp_path, listen, router):
                [notification] = wait_for(paged, "the alarm that is not silenced")
                page.goto(notification["annotations"]["link"])
                expect(page.locator(".headline")).to_have_text("Link down: frankfurt – zurich")
                expect(page.locator(".next")).to_contain_text(notification["annotations"]["runbook"])

                site.mute(page.locator(".snippet pre").inner_text())
                site.send_until(430)
                refresh(page)
                expect(page.locator(".ending")).to_contain_text("Muted")
                wait_for(lambda: paged()[1:], "a cut that comes after the muted link's second")
                assert [it["labels"]["at"] for it in paged()] == ["frankfurt, zurich", "helsinki, riga"]

                api.delete(f"/silence/{silenced}").raise_for_status()
                wait_for(lambda: paged()[2:], "the first alarm, once its silence has gone")
                assert [it["labels"]["at"] for it in paged()[2:]] == ["rome, zagreb"]
