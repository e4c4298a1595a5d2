"""Writes the current checkpoint format's fixtures, where they are not there yet. Run it as a format is released.

PYTHONPATH=tests .venv/bin/python tests/daemon/checkpoint/make_fixture.py
"""

import tempfile
from pathlib import Path

from support.fixtures import FIXTURES
from support.telemetry import feed
from topowatchd.checkpoint.format import VERSION, encode
from topowatchd.checkpoint.streams import capture
from topowatchd.sources.source import Offset

if __name__ == "__main__":
    for suffix, make in FIXTURES.items():
        path = Path(__file__).with_name(f"version-{VERSION}{suffix}.checkpoint")
        if not path.exists():
            with tempfile.TemporaryDirectory() as directory:
                stream, before, _ = make(directory)
            feed(stream, before)
            path.write_bytes(encode(capture(stream, 7, (Offset("core", "a-topic-id", 0, len(before)),))))
