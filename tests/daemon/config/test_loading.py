import re

import pytest
from click.testing import CliRunner

from support.telemetry import write_topology
from topowatchd.cli import main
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
        (
            MINIMAL.replace("kafka:\n", SASL.replace("password: ", "password:") % "x"),
            "a space after the key 'password'",
        ),
        (MINIMAL.replace("kafka:\n", SASL.replace("username", "usrname") % "{env: P}"), "did you mean 'username'?"),
        (MINIMAL.replace("kafka:\n", SASL.replace("PLAIN", "plain") % "{env: P}"), "choose from AWS_MSK_IAM, GSSAPI"),
        (MINIMAL.replace("kafka:\n", SASL.replace("PLAIN", "GSSAPI") % "{env: P}"), "`username` has no meaning"),
        (MINIMAL.replace("kafka:\n", "kafka:\n  sasl: {mechanism: OAUTHBEARER}\n"), "or else `token`"),
        (MINIMAL.replace("kafka:\n", "kafka:\n  tls: false\n  sasl: {mechanism: AWS_MSK_IAM}\n"), "needs TLS"),
        (MINIMAL.replace("kafka:\n", "kafka:\n  idle_timeout: 10s\n"), "longer than `request_timeout`"),
        (MINIMAL.replace("[localhost:9092]", "[a:1"), "expected ',' or ']'"),
        (MINIMAL[MINIMAL.index("streams") :], "the key 'kafka' is required"),
        ("", "expected a mapping"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("#" * (5 << 20), "at most 4 MB", id="huge"),
    ],
)
def test_an_error_names_its_place(load, text, message):
    with pytest.raises(InputError, match=r"topowatch\.yaml") as raised:
        load(text)
    assert message in str(raised.value)


MISPLACED = [
    *(SASL % it for it in ("hunter2", '"hunter2', "*hunter2", "!hunter2 ", "!hunter2!x y", "a,hunter2", "[hunter2]")),
    *(SASL % it for it in ("{hunter2}", "{env: hunter2}", "{env:hunter2}", "{file: hunter2}", '{file: "hunter2\\0"}')),
    *(SASL % it for it in ("!!float hunter2", "!!bool hunter2", "!!timestamp hunter2", "{hunter2, hunter2}")),
    SASL % '{"hunter2` - at `$.x": 1}',
    SASL.replace("password: ", "password:") % "hunter2",
    SASL.replace("password: ", "pasword=") % "hunter2",
    SASL.replace("PLAIN", "hunter2") % "{env: P}",
    "kafka:\n  password:hunter2: x\n",
    "kafka:\n  tls: {ca: &hunter2 a, key: &hunter2 b}\n",
    'kafka:\n  tls: {certificate: a.pem, key: "-----BEGIN PRIVATE KEY-----\\nhunter2"}\n',
    "kafka:\n  tls: {certificate: a.pem, key: hunter2}\n",
    "kafka:\n  sasl: {mechanism: OAUTHBEARER, token: hunter2}\n",
    "kafka:\n  sasl: {mechanism: OAUTHBEARER, token_url: 'https://hunter2@b', client_id: a, client_secret: {env: P}}\n",
]


@pytest.mark.parametrize(
    "text",
    [
        *(MINIMAL.replace("kafka:\n", section) for section in MISPLACED),
        MINIMAL.replace("localhost:9092", '"kafka://me:hunter2@host:9092"'),
    ],
)
def test_a_secret_put_in_the_file_is_refused_without_being_shown(tmp_path, text):
    (tmp_path / "topowatch.yaml").write_text(text)
    write_topology(tmp_path / "backbone.csv")
    result = CliRunner().invoke(main, ["check", str(tmp_path / "topowatch.yaml")], catch_exceptions=False)
    assert result.exit_code == 2 and re.search(r"kafka|line \d", result.stderr.replace(str(tmp_path), ""))
    assert "hunter2" not in result.output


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
