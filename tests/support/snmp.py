"""Simulated SNMP agents on loopback, one for each router, whose ports carry steady traffic until they are cut."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.waiting import free_port, wait_for

COMMUNITY = "lab"
_IF_TABLE, _IF_X_TABLE = "1.3.6.1.2.1.2.2.1", "1.3.6.1.2.1.31.1.1.1"
_OCTETS_A_SECOND = 10**8


class Agents:
    def __init__(self, directory, cables):
        self._directory, self._stopped = directory, {}
        self._ports = {router: [] for cable in cables for router in cable[::2]}
        for router, port in (end for cable in cables for end in (cable[:2], cable[2:])):
            self._ports[router].append(port)
        port = free_port()
        self.addresses = {router: f"127.0.0.{11 + number}:{port}" for number, router in enumerate(self._ports)}
        for router in self._ports:
            (directory / router).mkdir(parents=True)
        self._write()

    def cut(self, cable):
        self._stopped |= dict.fromkeys((cable[:2], cable[2:]), time.time() + 0.1)
        self._write()

    def _write(self):
        """snmpsim reads a file again when its time has changed by a whole second."""
        for router, ports in self._ports.items():
            # As on real devices, one port has no name.
            rows = list(enumerate([*ports, ""], 1))
            columns = {
                f"{_IF_TABLE}.14": lambda port: "65|0",
                f"{_IF_TABLE}.19": lambda port: "65|0",
                f"{_IF_X_TABLE}.1": lambda port: f"4|{port}",
                f"{_IF_X_TABLE}.6": lambda port, router=router: self._counter(router, port),
                f"{_IF_X_TABLE}.10": lambda port, router=router: self._counter(router, port),
                f"{_IF_X_TABLE}.15": lambda port: "66|10000",
            }
            draft = self._directory / "draft"
            draft.write_text(
                "".join(f"{oid}.{at}|{cell(port)}\n" for oid, cell in columns.items() for at, port in rows)
            )
            draft.replace(self._directory / router / f"{COMMUNITY}.snmprec")

    def _counter(self, router, port):
        if stop := self._stopped.get((router, port)):
            return f"70|{round(stop * _OCTETS_A_SECOND)}"
        return f"70:numeric|atime=1,rate={_OCTETS_A_SECOND}"


@contextmanager
def _responder(data, address):
    program, log = Path(sys.executable).with_name("snmpsim-command-responder"), data.with_suffix(".log")
    command = [program, f"--data-dir={data}", f"--cache-dir={data}-cache", f"--agent-udpv4-endpoint={address}"]
    environment = os.environ | {"SNMPSIM_ALLOW_ROOT": "true"}
    with open(log, "wb") as file, subprocess.Popen(command, stdout=file, stderr=file, env=environment) as process:

        def listens():
            assert process.poll() is None, log.read_text()
            return "Listening at" in log.read_text()

        try:
            wait_for(listens, "an SNMP agent")
            yield
        finally:
            process.kill()


@contextmanager
def snmp_agents(directory, cables):
    agents = Agents(directory / "snmp", cables)
    with ExitStack() as running:
        for router, address in agents.addresses.items():
            running.enter_context(_responder(directory / "snmp" / router, address))
        yield agents
