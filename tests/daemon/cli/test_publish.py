import json
import time

from click.testing import CliRunner

from support.daemons import Daemon, write_config
from support.telemetry import NODES, PERIOD, RING, START, Source, incidents
from support.waiting import wait_for
from topowatchd.cli import main
from topowatchd.config import load_config
from topowatchd.simulation import Simulator


def topowatch(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def write_signal(path, times):
    rows = Simulator(RING, "traffic", incidents(750, 500)).take(len(times))
    lines = [",".join(map(str, [moment, *row])) for moment, row in zip(times, rows.tolist(), strict=True)]
    path.write_text("\n".join([",".join(["time", *NODES]), *lines]))
    return path


def test_a_recording_published_before_the_first_start_gives_the_alarms_of_its_replay(broker, tmp_path):
    signal = write_signal(tmp_path / "signal.csv", range(START, START + 1100 * PERIOD, PERIOD))
    file = write_config(tmp_path, [Source("core", f"published-{tmp_path.name}"[:40])], broker.address)
    assert "Sent 1,100 snapshots" in topowatch("publish", signal, "--config", file).stdout
    with Daemon(file) as daemon:
        wait_for(lambda: daemon.metric("snapshots_total") == {"core": 1100})
        assert daemon.stop() == 0
    replayed = topowatch("replay", signal, "--config", file, "--json").stdout.splitlines()
    assert [it.value.decode() for it in broker.read(load_config(file).kafka.alarm_topic)] == replayed != []
    assert all(json.loads(alarm)["id"] in daemon.log for alarm in replayed)


def test_live_holds_each_row_until_its_time(broker, tmp_path):
    now, topic = int(time.time()), broker.new_topic()
    times = [now - 1, now, now + 1, now + 2]
    file = write_config(tmp_path, [Source("core", topic, period=1)], broker.address)
    topowatch("publish", write_signal(tmp_path / "signal.csv", times), "--config", file, "--live")
    assert all(record.timestamp >= 1000 * moment for record, moment in zip(broker.read(topic), times, strict=True))


def test_it_creates_no_topic_unasked_and_guesses_no_stream(broker, tmp_path):
    signal = write_signal(tmp_path / "signal.csv", [START, START + PERIOD])
    sources = [Source("a", "never-created"), Source("b", "never-created")]
    file = write_config(tmp_path, sources, broker.address, kafka={"create_topics": False})
    unchosen, chosen = (topowatch("publish", signal, "--config", file, *more) for more in ([], ["--stream", "a"]))
    assert (unchosen.exit_code, chosen.exit_code) == (2, 2)
    assert "--stream: a, b" in unchosen.stderr and "topic never-created" in chosen.stderr
    with broker.admin() as admin:
        assert "never-created" not in admin.list_topics()
