"""Is the daemon's memory flat over a million snapshots from real Kafka, with incidents and bad records among them?

Run it with `make memory`.
"""

import tempfile
from contextlib import closing
from pathlib import Path

import click

from support.broker import Broker
from support.daemons import Daemon, write_config
from support.telemetry import Source
from support.waiting import wait_for
from topowatchd.config import load_config
from topowatchd.sources.kafka import KafkaTransport, Message

STEP = 5000
READINGS = 10
ALLOWED_GROWTH = 0.03


@click.command(help=__doc__)
@click.option("--snapshots", default=1_000_000, show_default=True)
def main(snapshots):
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch) as broker:
        core = Source("core", broker.new_topic(), first=1000, every=2500)
        settings = {"kafka": {"rejected_topic": "rejected"}, "state": {"topic": "state", "checkpoint_every": "2s"}}
        file = write_config(Path(scratch), [core], broker.address, **settings)
        megabytes = []
        with Daemon(file) as daemon, closing(KafkaTransport(load_config(file).kafka)) as transport:
            for reading in range(1, READINGS + 1):
                while core.ticks < reading * snapshots // READINGS:
                    bad = [Message(core.topic, key, b"%d" % core.ticks) for key in (b"core", b"%d" % core.ticks)]
                    transport.send(bad + core.take(STEP))
                    core.sent.clear()
                    wait_for(lambda: daemon.metric("snapshots_total") == {"core": core.ticks})
                megabytes.append(daemon.resident_megabytes())
                alarms = daemon.metric("alarms_total", detector="path")["core"]
                click.echo(f"{core.ticks:>9,} snapshots  {alarms:>4.0f} path alarms  {megabytes[-1]:.1f} MB")
    growth = megabytes[-1] / megabytes[1] - 1
    click.echo(f"Growth since the second reading: {growth:+.1%}")
    raise SystemExit(0 if growth <= ALLOWED_GROWTH else 1)


if __name__ == "__main__":
    main()
