"""Runs the service as `run` does, and feeds its topic from another thread."""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from topowatch import Monitor
from topowatchd.config import Config, parse_config
from topowatchd.demo import script
from topowatchd.demo.narrator import Narrator
from topowatchd.formats.snapshots import encode_snapshot
from topowatchd.service import Service
from topowatchd.simulation import BACKBONE_FILE, backbone
from topowatchd.sources.kafka import KafkaTransport, MemoryTransport, Message, Transport
from topowatchd.stream import AlarmRecord
from topowatchd.topology import load_topology

# Names of its own, so that a demo on a real cluster raises no alarm among real ones.
TOPIC, ALARM_TOPIC = "topowatch-demo.telemetry", "topowatch-demo.alarms"


def demo_config(listen: str, brokers: str | None, directory: Path) -> Config:
    """Every option of the statistics is left at its default."""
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
        "streams": {script.STREAM: {"topic": TOPIC, "topology": BACKBONE_FILE, "period": script.PERIOD}},
    }
    return parse_config(settings, directory)


def load_detectors() -> None:
    """Compile them now, if need be, so that the clock of the live feed does not run meanwhile."""
    Monitor(backbone(), period=script.PERIOD).update(script.simulator().take(script.OPENING[-1].stop))


class Stage:
    def __init__(self, config: Config, say: Callable[[str, str], None], *, in_memory: bool, once: bool) -> None:
        memory = MemoryTransport()
        reader: Transport = memory if in_memory else KafkaTransport(config.kafka)
        self._writer: Transport = MemoryTransport(memory.broker) if in_memory else KafkaTransport(config.kafka)
        self.service = Service(config, reader, on_alarm=self._hear)
        self._topology = load_topology(config.streams[script.STREAM])
        self._say, self._once = say, once
        self._narrator: Narrator | None = None
        self._over = threading.Event()

    def run(self) -> None:
        """Blocks until the service is stopped or, with `once`, both opening incidents have a verdict."""
        with ThreadPoolExecutor(1) as feeder, closing(self._writer):
            feeding = feeder.submit(self._feed)
            feeding.add_done_callback(lambda _: self.service.stop())
            try:
                self.service.run()
            finally:
                self._over.set()
            feeding.result()

    @property
    def found_the_opening(self) -> bool:
        return self._narrator is not None and all(map(self._narrator.verdicts.get, script.OPENING))

    def _hear(self, alarm: AlarmRecord) -> None:
        if self._narrator is not None:
            self._narrator.hear(alarm)

    def _feed(self) -> None:
        while script.STREAM not in self.service.view().streams:
            if self._over.wait(script.PERIOD):
                return
        start = int(time.time()) - script.HISTORY * script.PERIOD
        self._narrator = narrator = Narrator(script.incidents(), start, script.PERIOD, self._say)
        simulator = script.simulator()
        while not (self._once and narrator.verdicts.keys() >= set(script.OPENING)):
            first = simulator.tick
            due = int((time.time() - start) / script.PERIOD) - first
            rows = simulator.take(min(max(due, 0), script.HISTORY))
            narrator.advance(simulator.tick, self._tested())
            times = (start + tick * script.PERIOD for tick in range(first, simulator.tick))
            records = (encode_snapshot(self._topology, *snapshot) for snapshot in zip(times, rows, strict=True))
            self._writer.send([Message(TOPIC, script.STREAM.encode(), record) for record in records])
            if self._over.wait(script.PERIOD):
                return

    def _tested(self) -> int:
        owned = self.service.view().streams.get(script.STREAM)
        return owned.stream.snapshots if owned and owned.stream else 0
