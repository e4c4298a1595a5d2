"""Writes the current checkpoint format's fixture, a learned stream in mid-incident. Run it as a format is released.

PYTHONPATH=tests .venv/bin/python tests/daemon/checkpoint/make_fixture.py
"""

from pathlib import Path

from support.telemetry import RING, Source, feed
from topowatchd.checkpoint.format import VERSION, Position, encode
from topowatchd.checkpoint.streams import capture
from topowatchd.config.stream import Duration, StreamConfig
from topowatchd.inputs.topology import Topology
from topowatchd.stream import Stream

if __name__ == "__main__":
    stream = Stream("core", StreamConfig(topic="core", topology=Path(), period=Duration(10)), Topology(RING))
    feed(stream, Source("core", "core", first=720).take(800))
    checkpoint = capture(stream, 7, [Position("core", "a-topic-id", 0, 800)])
    Path(__file__).with_name(f"version-{VERSION}.checkpoint").write_bytes(encode(checkpoint))
