"""Waiting on conditions instead of on the clock."""

import random
import socket
import time
from contextlib import suppress

# Below the range from which the system gives ports to outgoing connections, one of which could otherwise take a port
# before its server has started, or during a restart. Shuffled, so that two test runs keep apart.
_UNUSED_PORTS = random.SystemRandom().sample(range(20_000, 32_000), 12_000)


def wait_for(condition, what="the condition", seconds=180):
    """Return the first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return result


def free_port():
    """Never the same one twice."""
    while True:
        port = _UNUSED_PORTS.pop()
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
