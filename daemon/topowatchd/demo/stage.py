"""Runs the service as `run` does, and feeds its topic from another thread."""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from topowatchd.config import Config, parse_config
from topowatchd.demo.narrator import Narrator
from topowatchd.demo.script import ACTS, BACKBONE, CABLES, SITES, Act
from topowatchd.service import Service
from topowatchd.simulation import BACKBONE_FILE
from topowatchd.simulation.files import write_cables
from topowatchd.sources.kafka import KafkaTransport, MemoryTransport, Message, Record, Transport
from topowatchd.stream import AlarmRecord, Batch, Stream
from topowatchd.topology import load_topology

# Names of its own, so that a demo on a real cluster raises no alarm among real ones.
TOPICS = {act.stream: f"topowatch-demo.{act.stream}" for act in ACTS}
ALARM_TOPIC = "topowatch-demo.alarms"
_PAUSE = min(act.period for act in ACTS)


def demo_config(listen: str, brokers: str | None, directory: Path) -> Config:
    """Every option of the statistics is left at its default."""
    write_cables(directory / "cables.csv", CABLES)
    own: dict[Act, dict[str, object]] = {
        BACKBONE: {"topology": "cables.csv", "signal_on": "links", "format": "telegraf-line", "lateness": 0},
        SITES: {"topology": BACKBONE_FILE},
    }
    settings = {
        "kafka": {
            "brokers": brokers or "in-memory",
            "group": f"topowatch-demo.{uuid.uuid4().hex[:8]}",
            "alarm_topic": ALARM_TOPIC,
            "create_topics": True,
        },
        "listen": listen,
        "state": {"directory": "state"},
        "backfill": 0,  # Not what an earlier demo left on the topic.
        "streams": {act.stream: {"topic": TOPICS[act.stream], "period": act.period, **own[act]} for act in ACTS},
    }
    return parse_config(settings, directory)


def load_detectors(config: Config) -> None:
    """Compile them in a rehearsal, if need be, so that the clock of the live feed does not run meanwhile."""
    for act in ACTS:
        settings, partition = config.streams[act.stream], (TOPICS[act.stream], 0)
        stream = Stream(act.stream, settings, load_topology(settings))
        stream.assign([partition])
        values = act.feed()(0, act.opening[-1].start + 100)
        stream.feed(Batch(partition, [Record(*partition, at, None, value, 0) for at, value in enumerate(values)]))


class Stage:
    def __init__(self, config: Config, say: Callable[[str, str], None], *, in_memory: bool, once: bool) -> None:
        memory, kafka = MemoryTransport(), config.require_kafka()
        reader: Transport = memory if in_memory else KafkaTransport(kafka)
        self._writer: Transport = MemoryTransport(memory.broker) if in_memory else KafkaTransport(kafka)
        self.service = Service(config, reader, on_alarm=self._hear)
        self._say, self._once = say, once
        self._narrators: dict[str, Narrator] = {}
        self._over = threading.Event()

    def run(self) -> None:
        """Blocks until the service is stopped or, with `once`, all of the opening has a verdict."""
        with ThreadPoolExecutor(1) as feeder, closing(self._writer):
            feeding = feeder.submit(self._feed)
            feeding.add_done_callback(lambda _: self.service.stop())
            try:
                self.service.run()
            finally:
                self._over.set()
            feeding.result()

    def _verdicts(self) -> list[bool | None]:
        verdicts = {it: found for narrator in self._narrators.values() for it, found in narrator.verdicts.items()}
        return [verdicts.get(planted) for act in ACTS for planted in act.opening]

    @property
    def found_the_opening(self) -> bool:
        return all(self._verdicts())

    def _hear(self, alarm: AlarmRecord) -> None:
        if narrator := self._narrators.get(alarm.stream):
            narrator.hear(alarm)

    def _feed(self) -> None:
        while TOPICS.keys() - self.service.view().streams.keys():
            if self._over.wait(_PAUSE):
                return
        now = int(time.time())
        starts = {act: now - act.history * act.period for act in ACTS}
        self._narrators = {act.stream: Narrator(act.planted(), starts[act], act.period, self._say) for act in ACTS}
        feeds, sent = {act: act.feed() for act in ACTS}, dict.fromkeys(ACTS, 0)
        while not (self._once and None not in self._verdicts()) and not self._over.wait(_PAUSE):
            for act in ACTS:
                if (due := min(int((time.time() - starts[act]) / act.period) - sent[act], act.history)) > 0:
                    sent[act] += due
                    self._narrators[act.stream].advance(sent[act], self._tested(act.stream))
                    records = feeds[act](starts[act], due)
                    self._writer.send([Message(TOPICS[act.stream], act.stream.encode(), it) for it in records])

    def _tested(self, stream: str) -> int:
        owned = self.service.view().streams.get(stream)
        return owned.stream.snapshots if owned and owned.stream else 0
