"""A real broker behind a link that is slow, stalled or cut."""

import time
from contextlib import closing, contextmanager

import pytest

from support.daemons import running, write_config
from support.feeds import TimedSource, from_now
from support.telemetry import PERIOD, Source
from topowatchd.checkpoint.store import Entry, load_newest
from topowatchd.checkpoint.topic import TopicStore
from topowatchd.config import load_config
from topowatchd.config.kafka import KafkaConfig
from topowatchd.sources.kafka import KafkaTransport, cursor, patience
from topowatchd.web.condition import live_condition, why_unready


@pytest.fixture
def core(broker):
    return Source("core", broker.new_topic(), baseline="standard-normal", detectors=["path"])


@pytest.fixture
def send(broker):
    with closing(KafkaTransport(KafkaConfig(brokers=broker.address))) as transport:
        yield transport.send


@pytest.fixture
def proxy(broker):
    with broker.proxy() as proxy:
        yield proxy


def watching(broker, core, directory, request_timeout):
    kafka = {"request_timeout": request_timeout}
    config = load_config(write_config(directory, [core], broker.proxied_address, kafka=kafka))
    return running(config, KafkaTransport(config.kafka))


def test_a_backlog_is_read_though_one_fetch_outlasts_the_timeout(broker, core, send, proxy, tmp_path, caplog):
    """The one fetch takes 2.5 s."""
    send([message._replace(value=message.value + b" " * 25_000) for message in core.take(50)])
    proxy.bits_a_second = 4e6
    with watching(broker, core, tmp_path, "1s") as service:
        assert service.until_read(core).stream.snapshots == 50
    assert "the link is stalled or slow" in caplog.text


def test_taking_over_a_stream_fetches_little_more_than_its_checkpoint(broker, proxy):
    topic, state = broker.new_topic(2), bytes(200_000)
    with closing(KafkaTransport(KafkaConfig(brokers=broker.proxied_address))) as transport:
        store = TopicStore(transport, topic, "group", lambda: None)
        store.refresh()
        for number in range(20):
            store.write([Entry(f"site-{number}", 0, state)])
        before = proxy.bytes_passed
        assert [store.read(f"site-{number}", 0) for number in (0, 4, 2)] == [state] * 3
        assert proxy.bytes_passed - before < 3 * 3 * len(state)


def test_a_slow_link_is_remembered_after_its_backlog_but_not_for_ever(monkeypatch):
    waiting = patience.Patience(5)
    waiting.exhausted("topic", 5)
    waiting.restore()
    assert waiting.seconds == 10
    monkeypatch.setattr(patience, "_SLOW_FOR_SECONDS", 0)
    waiting.exhausted("topic", 10)
    waiting.restore()
    assert waiting.seconds == 5


def test_a_checkpoint_that_outlasts_its_transaction_is_tried_again_without_reconnecting(broker, core, send, tmp_path):
    class SlowOnce(KafkaTransport):
        delays = [6]  # noqa: RUF012

        @contextmanager
        def transaction(self, offsets):
            with super().transaction(offsets) as deliver:

                def slowly(messages):
                    placed = deliver(messages)
                    if self.delays and any(b',0,"index"' in message.key for message in messages):
                        time.sleep(self.delays.pop())
                    return placed

                yield slowly

    send(core.take(20))
    state = {"topic": broker.new_topic(2, **{"cleanup.policy": "compact"})}
    config = load_config(write_config(tmp_path, [core], broker.address, kafka={"session_timeout": "2s"}, state=state))
    with running(config, SlowOnce(config.kafka)) as service:
        view = service.until(lambda view: "core" in view.streams and view.streams["core"].faults["checkpoint_failed"])
        assert service.until_read(core).stream.snapshots == 20
    assert view.outages == 0
    with closing(KafkaTransport(config.kafka)) as transport:
        store = TopicStore(transport, state["topic"], config.kafka.group, lambda: None)
        store.refresh()
        assert load_newest(store, "core").checkpoint is not None


def test_a_stream_whose_lag_does_not_fall_says_so_until_it_does(
    broker, core, send, proxy, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(cursor, "LAG_WINDOW_SECONDS", 0.5)
    proxy.stalled_fetches = True
    send(core.take(20))
    with watching(broker, core, tmp_path, "1m") as service:
        view = service.until(lambda view: view.connected and view.streams["core"].falling_behind)
        assert "core" in why_unready(view, time.time())
        assert "lag of 20 records is not falling" in live_condition(view.streams["core"], view, time.time()).reason
        assert "falling behind" in caplog.text
        proxy.stalled_fetches = False
        service.until(lambda view: not why_unready(view, time.time()))


@pytest.mark.parametrize(("minutes_ago", "pages"), [(1, True), (120, False)])
def test_an_incident_inside_an_outage_pages_if_it_is_recent(broker, send, proxy, tmp_path, minutes_ago, pages):
    start = from_now(-60 * minutes_ago - 450 * PERIOD)
    core = TimedSource("core", broker.new_topic(), start=start, baseline="standard-normal", detectors=["path"])

    def read(ticks):
        return lambda view: view.connected and view.streams["core"].stream.snapshots == ticks

    send(core.take(100))
    with watching(broker, core, tmp_path, "1s") as service:
        service.until(read(100))
        proxy.severed = True
        proxy.cut()
        service.until(lambda view: not view.connected)
        send(core.take(350))
        proxy.severed = False
        owned = service.until(read(450)).streams["core"]
    ended = {alarm.firing.id for alarm in owned.stream.recent_alarms}
    assert ended and not owned.stream.open_alarms
    assert {page.alarm.id for page in owned.paging} == (ended if pages else set())
