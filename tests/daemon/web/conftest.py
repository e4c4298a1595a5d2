from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from support.browser import chromium, tab
from support.cabled import Cabled
from support.streams import PERIOD, START
from support.views import service_view
from topowatchd.simulation import Fault
from topowatchd.web import serve


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with tab(browser) as opened:
        yield opened


@pytest.fixture
def daemon():
    """A server that shows whatever is put in its `view`."""
    with ExitStack() as running:
        daemon = SimpleNamespace(view=service_view(), stop=running.close)
        daemon.url = running.enter_context(serve("127.0.0.1:0", lambda: daemon.view))
        yield daemon


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """A real stream's view. An old cut has become the new normal, a new one is open, and there are mutes."""
    faults = [Fault("cut", ("rome", "zagreb"), 60, 999), Fault("cut", ("frankfurt", "zurich"), 190, 999)]
    mutes = [
        {"nodes": ["OSLO"], "reason": "upgrade", "from": START, "until": START + 360 * PERIOD},
        {"links": [["lisbon", "porto"]], "reason": "backups", "from": START, "until": START + 60, "every": "1d"},
        {"nodes": ["riga"], "reason": "bygone", "until": START + 60},
    ]
    network = Cabled(tmp_path_factory.mktemp("troubled"), faults)
    return network.watch(210, detectors=["circuit"], new_normal_after=50, mute=mutes).view()
