import pytest

from topowatchd.config import load_config
from topowatchd.errors import InputError

MINIMAL = """\
kafka:
  brokers: [localhost:9092]
streams:
  backbone:
    topic: telemetry.backbone
    topology: backbone.csv
    period: 10s
"""
SASL = "kafka:\n  sasl: {mechanism: PLAIN, username: watcher, password: %s}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)

    def load(text, encoding="utf-8"):
        (tmp_path / "topowatch.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "topowatch.yaml")

    return load


def test_defaults_are_safe_and_paths_start_from_the_file(load, tmp_path):
    config = load(MINIMAL)
    assert (config.listen, config.kafka.create_topics, config.kafka.rejected_topic) == ("127.0.0.1:9477", False, None)
    assert config.state.directory == tmp_path / "state"
    assert config.streams["backbone"].topology == tmp_path / "backbone.csv"


def test_systemd_names_the_default_state_directory(load, monkeypatch, tmp_path):
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "lib"))
    assert load(MINIMAL).state.directory == tmp_path / "lib"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(load, encoding):
    assert load(MINIMAL.replace("\n", "\r\n"), encoding) == load(MINIMAL)


def test_brokers_may_be_one_line_as_other_clients_take_them(load):
    assert load(MINIMAL.replace("[localhost:9092]", "a:1, b:2")).kafka.addresses == ["a:1", "b:2"]


def test_streams_may_share_settings_through_anchors(load):
    config = load(MINIMAL.replace("backbone:", "backbone: &usual") + "  edge:\n    <<: *usual\n    period: 1m\n")
    assert [stream.period for stream in config.streams.values()] == [10, 60]


def test_names_that_look_octal_or_like_a_time_stay_as_written(load):
    config = load(MINIMAL.replace("backbone:", "010:") + "    mute: [{nodes: [017, 1:30, 12]}]\n")
    assert config.streams["010"].mute[0].nodes == ("017", "1:30", "12")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "    false_alarm_evry: 7d\n", "streams.backbone: unknown key 'false_alarm_evry'; did you mean"),
        (MINIMAL + "    listen: a:1\n", "streams.backbone: unknown key 'listen'; it belongs in another section"),
        (MINIMAL + "state: {dir: x}\n", "state: unknown key 'dir'"),
        (MINIMAL + "colour: red\n", "top level: unknown key 'colour'"),
        (MINIMAL.replace("    period: 10s\n", ""), "streams.backbone: the key 'period' is required"),
        (MINIMAL.replace("10s", "soon"), "streams.backbone.period: 'soon' is not a duration"),
        (MINIMAL + "  backbone: {}\n", "line 8, column 3: the key 'backbone' is repeated"),
        (MINIMAL.replace("  backbone:", "  no:"), "put it in quotes"),
        (MINIMAL.replace("    topic", "\ttopic"), "line 5"),
        (MINIMAL + "state: {directory: a, topic: b}\n", "not both"),
        (MINIMAL + "listen: 9477\n", "listen"),
        (MINIMAL.replace("telemetry.backbone", "topowatch.alarms"), "must not use topowatch.alarms"),
        (MINIMAL.replace("telemetry.backbone", "a b"), "'a b' is not a topic name"),
        ("", "expected a mapping"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("#" * (5 << 20), "at most 4 MB", id="huge"),
    ],
)
def test_an_error_names_its_place(load, text, message):
    with pytest.raises(InputError, match=r"topowatch\.yaml") as raised:
        load(text)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        MINIMAL.replace("kafka:\n", SASL % "hunter2"),
        MINIMAL.replace("kafka:\n", SASL % '"hunter2'),
        MINIMAL.replace("kafka:\n", SASL % "*hunter2"),
        MINIMAL.replace("kafka:\n", SASL % "!hunter2 "),
        MINIMAL.replace("localhost:9092", '"kafka://me:hunter2@host:9092"'),
    ],
)
def test_a_password_put_in_the_file_is_refused_without_being_shown(load, text):
    with pytest.raises(InputError) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


def test_secrets_come_from_a_file_or_the_environment_and_stay_out_of_the_config(load, tmp_path, monkeypatch):
    (tmp_path / "password").write_bytes(b"hunter2 \r\n")
    monkeypatch.setenv("KAFKA_PASSWORD", "hunter2 ")
    for source in ("{file: password}", "{env: KAFKA_PASSWORD}"):
        config = load(MINIMAL.replace("kafka:\n", SASL % source))
        assert config.kafka.sasl.password.reveal() == "hunter2 "
        assert "hunter2" not in repr(config)


def test_a_password_travels_over_tls_unless_that_is_turned_off(load):
    with_sasl = MINIMAL.replace("kafka:\n", SASL % "{env: P}")
    assert load(with_sasl).kafka.protocol == "SASL_SSL"
    assert load(with_sasl.replace("kafka:\n", "kafka:\n  tls: false\n")).kafka.protocol == "SASL_PLAINTEXT"
