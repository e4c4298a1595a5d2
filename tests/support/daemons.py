"""The daemon under test: as a service on a thread, or as a process of its own."""

import re
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException
from urllib.request import ProxyHandler, build_opener

import yaml
from prometheus_client.parser import text_string_to_metric_families

from support.telemetry import PERIOD, START, write_topology
from support.waiting import free_port, wait_for
from topowatchd.service import Service

TOPOWATCH = [sys.executable, "-m", "topowatchd"]


def write_config(directory, sources, brokers="127.0.0.1:1", name="topowatch.yaml", kafka=(), **settings):
    """With a group and an alarm topic that no other test uses, unless `kafka` names them."""
    unique = uuid.uuid4().hex[:12]
    defaults = {"group": unique, "alarm_topic": f"alarms-{unique}", "create_topics": True, "session_timeout": "6s"}
    document = {
        "kafka": {"brokers": [brokers], **defaults, **dict(kafka)},
        "listen": f"127.0.0.1:{free_port()}",
        "streams": {source.name: source.settings for source in sources},
        **settings,
    }
    if not (directory / "ring.csv").exists():
        write_topology(directory / "ring.csv")
    (directory / name).write_text(yaml.safe_dump(document))
    return directory / name


def read_all(transport, topic):
    partitions = [(topic, number) for number in range(transport.describe([topic])[topic].partitions)]
    ends = transport.end_offsets(partitions)
    return [
        record for partition, end in ends.items() for batch in transport.read(partition, 0, end) for record in batch
    ]


class Running(Service):
    def until(self, condition, what="the service"):
        """Wait for a view that meets the condition, and return it. Raises what the service died of."""

        def look():
            if self.outcome.done():
                self.outcome.result()
            view = self.view()
            return view if condition(view) else None

        return wait_for(look, what)

    def until_read(self, source):
        """The stream's view once it has closed the source's latest tick."""

        def has_read(view):
            owned = view.streams.get(source.name)
            return owned and owned.stream and owned.stream.last_time == START + (source.ticks - 1) * PERIOD

        return self.until(has_read, f"stream {source.name} to be read").streams[source.name]


@contextmanager
def running(config, transport, **options):
    service = Running(config, transport, **options)
    with ThreadPoolExecutor(1) as thread:
        service.outcome = thread.submit(service.run)
        try:
            yield service
        finally:
            service.stop()
        service.outcome.result()


class Daemon:
    """`topowatch run`, with its log beside its config."""

    def __init__(self, config_file, *arguments, **popen):
        self.url = f"http://{yaml.safe_load(config_file.read_text())['listen']}"
        self._log = config_file.with_suffix(".log")
        with open(self._log, "ab") as log:
            self.process = subprocess.Popen([*TOPOWATCH, "run", config_file, *arguments], stderr=log, **popen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    @property
    def log(self):
        return self._log.read_text()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(180)

    def get(self, path):
        """The body, or nothing if there is no answer or its status is an error."""
        assert self.process.poll() is None, f"the daemon ended by itself:\n{self.log[-3000:]}"
        return self._fetch(path, 30)

    def _fetch(self, path, timeout):
        try:
            with build_opener(ProxyHandler({})).open(self.url + path, timeout=timeout) as response:
                return response.read().decode()
        except (OSError, HTTPException):
            return ""

    def paging(self, timeout):
        """The ids of the alarms in one scrape, as Prometheus gets them: none if the daemon is dead or frozen."""
        return set(re.findall(r'^topowatch_alarm_info.*\bid="(\w+)"', self._fetch("/metrics", timeout), re.MULTILINE))

    def metric(self, name, **labels):
        """The value for each stream."""
        lines = (line for line in self.get("/metrics").splitlines() if line.startswith(f"topowatch_{name}"))
        families = text_string_to_metric_families("\n".join(lines))
        samples = (sample for family in families for sample in family.samples if sample.name == f"topowatch_{name}")
        return {it.labels.get("stream"): it.value for it in samples if labels.items() <= it.labels.items()}

    def resident_megabytes(self):
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) / 1024
