"""Three replicas on real Kafka, under faults in random order. Nine streams are compared with an undisturbed run.

A tenth is muted, removed and put back, so of it only the rest is asked: each alarm reaches a scrape, and ends once.
"""

import json
import math
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass

import yaml

from support.daemons import Daemon, write_config
from support.feeds import PortSource, TimedSource, from_now
from support.telemetry import NODES, PERIOD
from support.waiting import wait_for
from topowatchd.config import load_config
from topowatchd.config.kafka import KafkaConfig
from topowatchd.sources.kafka import KafkaTransport, Outage
from topowatchd.text.times import format_time

REPLICAS = 3
WARM_UP_TICKS = 800
TICKS_A_STEP = 10
STEP_SECONDS = 0.4
# Collectors' last ticks stay open, so the comparison stops this far before the end.
OPEN_TICKS = 60
# Not far above the feed's rate, and for all replicas together.
SLOW_BITS_A_SECOND = 4e6
REQUEST_SECONDS = 5
PATIENCE_SECONDS = 600


@dataclass
class Verdict:
    ticks: int
    expected: Counter
    """Alarm records for each stream that is compared."""
    kinds: Counter
    endings: Counter
    """Of all alarms."""
    duplicates: int
    wrong: dict
    """Records or ids, by what is wrong with them."""


class FaultRun:
    def __init__(self, broker, directory, seed, say=print):
        self._broker, self._say, self._random = broker, say, random.Random(seed)
        # The feed outruns the clock, so no alarm is ever too old to page.
        self._start, shared = from_now(86_400), broker.new_topic(4)
        timing = {"start": self._start, "first": WARM_UP_TICKS - 50, "every": 250}
        self._steady = [TimedSource(f"keyed-{number}", shared, seed=seed + number, **timing) for number in range(4)]
        self._steady += [
            TimedSource(format, broker.new_topic(3), format, partitions=3, seed=seed + number, **timing)
            for number, format in enumerate(["snapshot", "telegraf-json", "gnmic", "prometheus-kafka-adapter"], 4)
        ]
        self._steady.append(PortSource("ports", broker.new_topic(3), directory, partitions=3, seed=seed, **timing))
        self._passing = TimedSource("passing", broker.new_topic(), baseline="standard-normal", **timing)
        self._sources = [*self._steady, self._passing]
        compacted_often = {"cleanup.policy": "compact", "segment.ms": "10000", "min.cleanable.dirty.ratio": "0.1"}
        state = {"topic": broker.new_topic(4, **compacted_often), "checkpoint_every": "2s"}
        kafka = {"group": state["topic"], "alarm_topic": broker.new_topic(2), "session_timeout": "3s"}
        kafka["request_timeout"] = REQUEST_SECONDS
        self._files = [
            write_config(directory, self._sources, broker.proxied_address, f"replica-{number}.yaml", kafka, state=state)
            for number in range(REPLICAS)
        ]
        self._config = load_config(self._files[0])
        self._streams = set(self._config.streams)
        self._replicas, self._scraped = {}, set()
        self._fed, self._over = threading.Event(), threading.Event()

    def run(self, **counts):
        """Takes how often each of the faults below comes."""
        faults = [getattr(self, fault) for fault, times in counts.items() for _ in range(times)]
        self._random.shuffle(faults)
        with self._broker.proxy() as self._proxy, ThreadPoolExecutor(2) as threads:
            feeding, scraping = threads.submit(self._feed), threads.submit(self._scrape)
            try:
                self._start_all()
                for number, fault in enumerate(faults, 1):
                    time.sleep(self._random.uniform(0, 3))
                    self._say(f"{number}/{len(faults)} at tick {self._passing.ticks}: {fault.__name__}")
                    fault()
                self._fed.set()
                feeding.result()
                return self._judge(scraping)
            finally:
                self._fed.set()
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

    def cut(self):
        self._proxy.severed = True
        self._proxy.cut()
        time.sleep(self._random.uniform(0, 3))
        self._proxy.severed = False

    def stall(self):
        """All connections, or those that fetch, for less or for more than a request may take."""
        which = self._random.choice(["stalled", "stalled_fetches"])
        setattr(self._proxy, which, True)
        time.sleep(self._random.uniform(0.5, 3) * REQUEST_SECONDS)
        setattr(self._proxy, which, False)

    def throttle(self):
        """Until a backlog has been read over the slow link."""
        self._proxy.bits_a_second, self._proxy.stalled_fetches = SLOW_BITS_A_SECOND, True
        time.sleep(2 * REQUEST_SECONDS)
        self._proxy.stalled_fetches = False
        self._wait_until_read(self._passing.ticks - OPEN_TICKS)
        self._proxy.bits_a_second = math.inf

    def mute(self):
        self._wait_for_an_open_alarm()
        self._configure(self._sources, mute=[{"nodes": NODES}])
        self._reload()
        self._configure(self._sources)
        self._reload()

    def remove(self):
        """One replica after another hears of it, as in a roll-out."""
        self._wait_for_an_open_alarm()
        for sources in (self._steady, self._sources):
            self._configure(sources)
            self._reload()

    def remove_while_down(self):
        self._wait_for_an_open_alarm()
        for number in list(self._replicas):
            self._end(number, signal.SIGKILL)
        self._configure(self._steady)
        self._start_all()
        self._configure(self._sources)
        self._reload()

    def _start_all(self):
        self._replicas.update({number: Daemon(file) for number, file in enumerate(self._files)})
        self._wait_until_shared_out()

    def _end(self, number, how):
        replica = self._replicas.pop(number)
        assert replica.process.poll() is None, f"a replica ended by itself:\n{replica.log[-3000:]}"
        return replica.stop(how)

    def _configure(self, sources, **passing):
        streams = {it.name: it.settings | (passing if it is self._passing else {}) for it in sources}
        for file in self._files:
            file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"streams": streams}))
        self._streams = set(streams)

    def _reload(self, settle=True):
        for replica in self._replicas.values():
            done = replica.log.count("reloaded the config")
            replica.process.send_signal(signal.SIGHUP)
            wait_for(lambda it=replica, done=done: it.log.count("reloaded the config") > done, "a reload")
        if settle:
            self._wait_until_shared_out()

    def _gather(self, metric, **labels):
        return [item for replica in self._replicas.values() for item in replica.metric(metric, **labels).items()]

    def _wait_for_an_open_alarm(self):
        self._wait_until_shared_out()
        wait_for(lambda: self._gather("alarm_link", stream="passing"), "an open alarm", PATIENCE_SECONDS)

    def _wait_until_shared_out(self, replicas=None):
        def shared_out():
            shares = [replica.metric("last_tick_timestamp_seconds") for replica in replicas or self._replicas.values()]
            return all(shares) and sorted(name for share in shares for name in share) == sorted(self._streams)

        wait_for(shared_out, "each stream to have one owner and each replica a stream", PATIENCE_SECONDS)

    def _wait_until_read(self, ticks):
        def all_read():
            lasts = self._gather("last_tick_timestamp_seconds")
            return {name for name, last in lasts if last >= self._start + ticks * PERIOD} == self._streams

        wait_for(all_read, "the replicas to read the backlog", PATIENCE_SECONDS)

    def _scrape(self):
        while not self._over.wait(1):
            for replica in list(self._replicas.values()):
                self._scraped |= replica.paging(timeout=1)

    def _feed(self):
        with closing(KafkaTransport(KafkaConfig(brokers=self._broker.address))) as transport:
            while self._passing.ticks < WARM_UP_TICKS or not self._fed.wait(STEP_SECONDS):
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

        wait_for(sent, "the broker to take records", PATIENCE_SECONDS)

    def _alarms(self):
        return [record.value for record in self._broker.read(self._config.kafka.alarm_topic)]

    def _wind_up(self, scraping):
        """Replace all streams with an empty one, which must end the alarms that are open."""
        self._configure([TimedSource("empty", self._broker.new_topic(), start=0)])
        self._reload(settle=False)
        with suppress(AssertionError):
            wait_for(lambda: not any(self._faults_of_life(self._alarms()).values()), seconds=60)
        self._over.set()
        scraping.result()
        for number in list(self._replicas):
            assert self._end(number, signal.SIGTERM) == 0

    def _faults_of_life(self, records):
        lives = defaultdict(list)
        for alarm in map(json.loads, dict.fromkeys(records)):
            lives[alarm["id"]].append(alarm["state"])
        return {
            "not fired once and ended once": {id for id, life in lives.items() if life != ["firing", "resolved"]},
            "in no scrape": lives.keys() - self._scraped,
            "scraped but not in the topic": self._scraped - lives.keys(),
        }

    def _judge(self, scraping):
        ticks = self._passing.ticks - OPEN_TICKS
        end = format_time(self._start + ticks * PERIOD)

        def compared(records):
            alarms = {record: json.loads(record) for record in records}
            return {record: it for record, it in alarms.items() if it["time"] < end and it["stream"] != "passing"}

        self._wait_until_shared_out()
        self._wait_until_read(ticks)
        expected = compared(it for source in self._steady for it in source.undisturbed_alarms(self._config))
        with suppress(AssertionError):
            wait_for(lambda: expected.keys() <= set(self._alarms()), seconds=30)
        found = compared(self._alarms())
        self._wind_up(scraping)
        records = self._alarms()
        return Verdict(
            ticks,
            expected=Counter(alarm["stream"] for alarm in expected.values()),
            kinds=Counter(alarm["kind"] for alarm in expected.values() if alarm["state"] == "firing"),
            endings=Counter(filter(None, (json.loads(record).get("ending") for record in set(records)))),
            duplicates=len(records) - len(set(records)),
            wrong={
                "lost": expected.keys() - found.keys(),
                "spurious": found.keys() - expected.keys(),
                **self._faults_of_life(records),
            },
        )
