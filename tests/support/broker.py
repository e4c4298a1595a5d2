"""Real Apache Kafka on loopback. Run as a module, one broker serves until interrupted."""

import hashlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from support.proxy import Proxy
from support.waiting import free_port, wait_for

POM = Path(__file__).with_name("kafka.pom.xml")


def kafka_jars():
    """Resolve the broker with Maven, once for each version of the POM."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "topowatch"
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={scratch}/jars"]
            subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True, stdout=sys.stderr)
            Path(scratch, "jars").rename(jars)
    return jars


class Broker:
    """`listeners` maps the names of further listeners to their security protocols. `plugins` are Java sources.

    Clients that start at `proxied_address` stay on it, and get through only while a `proxy` runs.
    """

    def __init__(self, directory, listeners=(), properties=(), heap="384m", plugins=()):
        self.directory = Path(directory)
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", "PROXIED": "PLAINTEXT", **dict(listeners)}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in protocols}
        self.address = self.addresses["PLAINTEXT"]
        self.proxied_address = f"127.0.0.1:{free_port()}"
        self.routes = {self.proxied_address: self.addresses["PROXIED"]}
        advertised = {**self.addresses, "PROXIED": self.proxied_address}
        self._plugins, classpath = plugins, ["-cp", f"{kafka_jars()}/*:{self.directory}"]
        self._java = ["java", f"-Xmx{heap}", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", *classpath]
        self._settings = self.directory / "server.properties"
        self._process = None
        self.properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "advertised.listeners": ",".join(f"{name}://{address}" for name, address in advertised.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{protocol}" for name, protocol in protocols.items()),
            "log.dirs": self.directory / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.cleaner.backoff.ms": 1000,
            # A killed broker may register again only once its old session has run out.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            **dict(properties),
        }

    def __enter__(self):
        self.directory.mkdir(exist_ok=True)
        self._settings.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        if self._plugins:
            compiler = ["java", "--module", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]
            jars = ":".join(map(str, kafka_jars().iterdir()))
            subprocess.run([*compiler, "-cp", jars, "-d", self.directory, *self._plugins], check=True)
        storage = ["kafka.tools.StorageTool", "format", "-t", "dG9wb3dhdGNoLXRlc3RzMA", "-c", self._settings]
        subprocess.run([*self._java, *storage], check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    def start(self):
        with open(self.directory / "broker.log", "ab") as log:
            self._process = subprocess.Popen([*self._java, "kafka.Kafka", self._settings], stdout=log, stderr=log)
        wait_for(self._is_listening, "Kafka to start")

    def stop(self, how=signal.SIGTERM):
        self._process.send_signal(how)
        self._process.wait()

    @contextmanager
    def frozen(self):
        """Connections stay open, and nothing is answered."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(self._process.pid, os.WUNTRACED)
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _is_listening(self):
        assert self._process.poll() is None, (self.directory / "broker.log").read_text()[-3000:]
        host, port = self.address.split(":")
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    def proxy(self):
        return Proxy(self.routes)

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address)

    def new_topic(self, partitions=1, name=None, **configs):
        """Create a topic, by default under a name that no other test uses."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        with self.admin() as admin:
            admin.create_topics({name: {"num_partitions": partitions, "configs": configs}}, wait_for_metadata=True)
        return name

    def read(self, topic):
        """Every record that the topic holds now."""
        with KafkaConsumer(
            bootstrap_servers=self.address, auto_offset_reset="earliest", fetch_max_wait_ms=10
        ) as reader:
            partitions = [TopicPartition(topic, number) for number in reader.partitions_for_topic(topic)]
            reader.assign(partitions)
            ends = reader.end_offsets(partitions)
            records = []
            while any(reader.position(partition) < end for partition, end in ends.items()):
                records += [record for batch in reader.poll(100).values() for record in batch]
            return records


class Cluster(Broker):
    """Three brokers that replicate every topic. `stop` and `start` take each in turn, as a rolling restart does."""

    def __init__(self, directory):
        self._nodes = [Broker(Path(directory, f"node-{number}"), properties={"node.id": number}) for number in range(3)]
        self.address = ",".join(node.address for node in self._nodes)
        self.proxied_address = ",".join(node.proxied_address for node in self._nodes)
        self.routes = {front: back for node in self._nodes for front, back in node.routes.items()}
        voters = ",".join(f"{number}@{node.addresses['CONTROLLER']}" for number, node in enumerate(self._nodes))
        replicated = {f"{kind}.replication.factor": 3 for kind in ("default", "offsets.topic", "transaction.state.log")}
        for node in self._nodes:
            node.properties |= {"controller.quorum.voters": voters, "min.insync.replicas": 2, **replicated}

    def __enter__(self):
        # None listens until it has a quorum.
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(Broker.__enter__, self._nodes))
        with self.admin() as admin:
            wait_for(lambda: len(admin.describe_cluster()["brokers"]) == 3, "all brokers to register")
        return self

    def __exit__(self, *_):
        for node in self._nodes:
            node.__exit__()

    def stop(self, how=signal.SIGTERM):
        self._nodes.append(self._nodes.pop(0))
        self._nodes[-1].stop(how)

    def start(self):
        self._nodes[-1].start()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    signal.signal(signal.SIGINT, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="topowatch-kafka-") as scratch, Broker(scratch, heap="1g") as broker:
        broker.admin().close()
        print(broker.address, flush=True)
        signal.pause()
