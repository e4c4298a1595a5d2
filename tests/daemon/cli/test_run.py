import signal

from click.testing import CliRunner

from support.daemons import write_config
from support.telemetry import Source
from topowatchd.cli import main, run
from topowatchd.service import Service


def test_a_sighup_while_the_config_loads_becomes_a_reload(tmp_path, monkeypatch):
    handlers, reloads, load = {}, [], run.load_config
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    monkeypatch.setattr(run, "load_config", lambda file: handlers[signal.SIGHUP]() or load(file))
    monkeypatch.setattr(Service, "reload", lambda _, load: reloads.append(load))
    monkeypatch.setattr(Service, "run", lambda _: None)
    result = CliRunner().invoke(main, ["run", str(write_config(tmp_path, [Source("core", "core")]))])
    assert (result.exit_code, len(reloads)) == (0, 1)
