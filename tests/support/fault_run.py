"""Three replicas and eight streams on real Kafka, under faults in random order, against an undisturbed run."""

import json
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass

from support.daemons import Daemon, write_config
from support.telemetry import PERIOD, START, Source
from support.waiting import wait_for
from topowatchd.config import load_config
from topowatchd.sources.kafka import KafkaTransport, Outage
from topowatchd.text.times import format_time

REPLICAS = 3
WARM_UP_TICKS = 800
TICKS_A_STEP = 10
STEP_SECONDS = 0.4
# Collectors' last ticks stay open, so the comparison stops this far before the end.
OPEN_TICKS = 60


@dataclass
class Verdict:
    ticks: int
    expected: Counter
    """Alarm records for each stream."""
    lost: set
    spurious: set
    duplicates: int


class FaultRun:
    def __init__(self, broker, directory, seed, say=print):
        self._broker, self._say, self._random = broker, say, random.Random(seed)
        shared, timing = broker.new_topic(4), {"first": WARM_UP_TICKS - 50, "every": 250}
        self._sources = [Source(f"keyed-{number}", shared, seed=seed + number, **timing) for number in range(4)]
        self._sources += [
            Source(format, broker.new_topic(3), format, partitions=3, seed=seed + number, **timing)
            for number, format in enumerate(["snapshot", "telegraf-json", "gnmic", "prometheus-kafka-adapter"], 4)
        ]
        compacted_often = {"cleanup.policy": "compact", "segment.ms": "10000", "min.cleanable.dirty.ratio": "0.1"}
        state = {"topic": broker.new_topic(4, **compacted_often), "checkpoint_every": "2s"}
        kafka = {"group": state["topic"], "alarm_topic": broker.new_topic(2), "session_timeout": "3s"}
        self._files = [
            write_config(directory, self._sources, broker.address, f"replica-{number}.yaml", kafka, state=state)
            for number in range(REPLICAS)
        ]
        self._config = load_config(self._files[0])
        self._replicas = {}
        self._over = threading.Event()

    def run(self, kills, broker_restarts, leaves, pauses):
        faults = [self.kill] * kills + [self.restart_broker] * broker_restarts
        faults += [self.leave_and_join] * leaves + [self.pause] * pauses
        self._random.shuffle(faults)
        with ThreadPoolExecutor(1) as thread:
            feeding = thread.submit(self._feed)
            try:
                self._replicas = {number: Daemon(file) for number, file in enumerate(self._files)}
                self._wait_until_shared_out()
                for number, fault in enumerate(faults, 1):
                    time.sleep(self._random.uniform(0, 3))
                    self._say(f"{number}/{len(faults)} at tick {self._sources[0].ticks}: {fault.__name__}")
                    fault()
                self._over.set()
                feeding.result()
                return self._judge()
            finally:
                self._over.set()
                for replica in self._replicas.values():
                    replica.stop(signal.SIGKILL)

    def kill(self):
        """Half the time the next fault comes while the group is still recovering from this one."""
        number = self._random.randrange(REPLICAS)
        self._end(number, signal.SIGKILL)
        self._replicas[number] = Daemon(self._files[number])
        if self._random.random() < 0.5:
            self._wait_until_shared_out()

    def restart_broker(self):
        self._broker.stop(self._random.choice([signal.SIGKILL, signal.SIGTERM]))
        time.sleep(self._random.uniform(0, 3))
        self._broker.start()

    def leave_and_join(self):
        self._wait_until_shared_out()
        number = self._random.randrange(REPLICAS)
        assert self._end(number, signal.SIGTERM) == 0
        self._wait_until_shared_out()
        self._replicas[number] = Daemon(self._files[number])

    def pause(self):
        """Until the others have taken over its streams and stored newer checkpoints."""
        self._wait_until_shared_out()
        paused = self._replicas[self._random.randrange(REPLICAS)]
        others = [replica for replica in self._replicas.values() if replica is not paused]
        paused.process.send_signal(signal.SIGSTOP)
        self._wait_until_shared_out(others)
        time.sleep(2 * self._config.state.checkpoint_every)
        paused.process.send_signal(signal.SIGCONT)
        self._wait_until_shared_out()

    def _end(self, number, how):
        replica = self._replicas.pop(number)
        assert replica.process.poll() is None, f"a replica ended by itself:\n{replica.log[-3000:]}"
        return replica.stop(how)

    def _wait_until_shared_out(self, replicas=None):
        def shared_out():
            shares = [replica.metric("last_tick_timestamp_seconds") for replica in replicas or self._replicas.values()]
            return all(shares) and sorted(name for share in shares for name in share) == sorted(self._config.streams)

        wait_for(shared_out, "each stream to have one owner and each replica a stream", 600)

    def _feed(self):
        with closing(KafkaTransport(self._config.kafka)) as transport:
            while self._sources[0].ticks < WARM_UP_TICKS or not self._over.wait(STEP_SECONDS):
                self._send_step(transport)
            for _ in range(OPEN_TICKS // TICKS_A_STEP):
                self._send_step(transport)

    def _send_step(self, transport):
        """As a collector does, it sends again what was not acknowledged, so the input has duplicates too."""
        messages = [message for source in self._sources for message in source.take(TICKS_A_STEP)]

        def sent():
            with suppress(Outage):
                return transport.send(messages)
            return transport.close()

        wait_for(sent, "the broker to take records", 600)

    def _judge(self):
        ticks = self._sources[0].ticks - OPEN_TICKS
        end = START + ticks * PERIOD

        def all_read():
            shares = [replica.metric("last_tick_timestamp_seconds") for replica in self._replicas.values()]
            return {name for share in shares for name, last in share.items() if last >= end} == set(
                self._config.streams
            )

        def before_the_end(alarms):
            return [alarm for alarm in alarms if json.loads(alarm)["time"] < format_time(end)]

        self._wait_until_shared_out()
        wait_for(all_read, "the replicas to read everything", 600)
        for number in list(self._replicas):
            assert self._end(number, signal.SIGTERM) == 0
        found = before_the_end(record.value for record in self._broker.read(self._config.kafka.alarm_topic))
        expected = set(before_the_end(it for source in self._sources for it in source.undisturbed_alarms(self._config)))
        by_stream = Counter(json.loads(alarm)["stream"] for alarm in expected)
        return Verdict(ticks, by_stream, expected - set(found), set(found) - expected, len(found) - len(set(found)))
