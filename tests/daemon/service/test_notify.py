"""What systemd hears, on a socket of the test's own."""

import os
import signal
import socket
import uuid

import numba
import pytest

from support.daemons import Daemon, write_config
from support.telemetry import Source
from support.waiting import wait_for
from topowatchd.compiling import reporting_compiler_passes
from topowatchd.service.notify import Notifier


@pytest.fixture
def systemd():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.settimeout(180)
        yield listener


def hear(systemd, wanted):
    while not (message := systemd.recv(1024).decode()).startswith(wanted):
        assert message == "WATCHDOG=1"
    return message


def test_the_daemon_reports_ready_watchdog_reload_and_stop(systemd, broker, tmp_path):
    name = f"topowatch-test-{uuid.uuid4().hex}"
    systemd.bind(f"\0{name}")
    core = Source("core", broker.new_topic())
    file = write_config(tmp_path, [core], broker.address)
    with Daemon(file, env={**os.environ, "NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "2000000"}) as daemon:
        hear(systemd, "READY=1")
        for _ in range(3):
            hear(systemd, "WATCHDOG=1")
        file.write_text(file.read_text().replace("core:", "renamed:"))
        daemon.process.send_signal(signal.SIGHUP)
        assert "\nMONOTONIC_USEC=" in hear(systemd, "RELOADING=1")
        hear(systemd, "READY=1")

        def renamed():
            hear(systemd, "WATCHDOG=1")
            return daemon.metric("snapshots_total") == {"renamed": 0}

        wait_for(renamed)
        daemon.process.terminate()
        hear(systemd, "STOPPING=1")
        assert daemon.process.wait(180) == 0


def test_the_socket_may_be_a_path(systemd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    systemd.bind("notify")
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    Notifier().ready()
    assert systemd.recv(1024) == b"READY=1"


def test_compiling_counts_as_progress():
    beats = []
    with reporting_compiler_passes(lambda: beats.append(True)):
        numba.njit(lambda value: value + 1)(1)
    assert len(beats) > 10
