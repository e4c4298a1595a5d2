import json
import socket
import threading
import time
from contextlib import ExitStack, suppress
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest

from support.prometheus import get
from support.views import FIRED_AT, LEARNING, alarm_view, owned, service_view, stream_view
from support.waiting import wait_for
from topowatchd.errors import InputError
from topowatchd.web import serve
from topowatchd.web.server import MAX_CONNECTIONS


def serving(*streams, **fields):
    view = service_view(*streams, **fields)
    return serve("127.0.0.1:0", lambda: view)


@pytest.mark.parametrize(
    ("fields", "healthy", "ready"),
    [
        ({}, 200, 200),
        ({"connected": False, "broker_error": "timed out"}, 200, 503),
        ({"heartbeat": time.time() - 600}, 503, 503),
    ],
    ids=["learning", "broker down", "loop stuck"],
)
def test_probes(fields, healthy, ready):
    with serving(owned(stream_view(status=LEARNING)), **fields) as url:
        assert (get(url + "-/healthy")[0], get(url + "-/ready")[0]) == (healthy, ready)


def test_alarms_are_listed_open_first_and_can_be_filtered():
    core = [alarm_view("ab", "ended", resolved=True, fired_at=FIRED_AT + 9), alarm_view("cd", "older")]
    edge = [alarm_view("ef", "newer", stream="edge & more", fired_at=FIRED_AT + 5)]
    with serving(owned(stream_view(alarms=core)), owned(stream_view("edge & more", alarms=edge))) as url:

        def listed(query):
            return [(alarm["id"], alarm["state"]) for alarm in json.loads(get(f"{url}api/alarms{query}")[1])]

        assert listed("") == [("newer", "firing"), ("older", "firing"), ("ended", "resolved")]
        assert listed("?stream=edge+%26+more") == [("newer", "firing")]
        assert listed("?state=resolved") == [("ended", "resolved")]
        # A mistyped filter must not pass for "no alarms".
        assert [get(f"{url}api/alarms?{query}")[0] for query in ("state=open", "steam=core", "stream=cor")] == [
            400,
            400,
            404,
        ]


def test_alarms_can_be_filtered_by_time_kind_and_place(troubled):
    [old], [new] = ([alarm.firing.id for alarm in it] for it in (troubled.recent_alarms, troubled.open_alarms))
    sites = stream_view(
        "sites", alarms=[alarm_view(["rome", "milan"], "path", resolved=True, fired_at=time.time() - 4000)]
    )
    found = {
        "kind=correlation": ["path"],
        "kind=down,loss": [new, old],
        "at=rome": [old, "path"],
        "at=lyon": [],
        "place=lyon": [new],
        "place=zurich:Ethernet1": [new],
        "place=zagreb->rome&kind=down": [old],
        "stream=core&from=2027-01-15T08:15:00Z": [new, old],
        "stream=core&from=2027-01-15T09:25:00+01:00": [new],
        f"stream=core&until={troubled.open_alarms[0].fired_at - 1}": [old],
        "stream=sites&from=2h": ["path"],
        "stream=sites&from=1h": [],
    }
    refused = {"kind=cut": 400, "from=yesterday": 400, "from=nan": 400, "from=1h&until=2h": 400, "place=lion": 404}
    with serving(owned(troubled), owned(sites)) as url:
        answers = {query: get(f"{url}api/alarms?{query}") for query in found | refused}
    assert {query: {it["id"] for it in json.loads(answers[query][1])} for query in found} == {
        query: set(ids) for query, ids in found.items()
    }
    assert {query: answers[query][0] for query in refused} == refused


def test_nothing_else_is_served_and_nothing_is_written():
    with serving() as url:
        assert get(url + "templates/page.css")[0] == 404
        with pytest.raises(HTTPError, match="501"):
            urlopen(url + "api/alarms", data=b"{}")


def test_a_taken_port_is_named():
    with serving() as url, pytest.raises(InputError, match=r"cannot listen on 127.0.0.1:\d+: Address already in use"):
        serve(urlsplit(url).netloc, service_view).__enter__()


def test_stuck_clients_neither_pile_up_nor_hold_up_a_scrape_or_a_stop():
    threads = threading.active_count()
    with ExitStack() as clients, serving(owned(stream_view())) as url:
        for _ in range(2 * MAX_CONNECTIONS):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port)))
            with suppress(ConnectionError):
                client.sendall(b"GET /metrics HTTP/1.1\r\nHost:")
        assert "topowatch_stream_ready" in get(url + "metrics")[1]
        wait_for(lambda: threading.active_count() <= threads + MAX_CONNECTIONS + 1, "stuck clients to be dropped", 15)
