"""TLS, SASL, the documented ACLs and a managed cluster's rules, against a broker that enforces them."""

import os
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from support.broker import Broker
from support.daemons import TOPOWATCH, Daemon, running, write_config
from support.issuer import Issuer, unsigned_token
from support.requires import require, require_kafka
from support.telemetry import Source
from support.waiting import wait_for
from topowatchd.config import load_config
from topowatchd.errors import InputError
from topowatchd.sources.kafka import KafkaTransport, Message, Outage, Refused

PASSWORD = "correct-horse-battery"
KEY_PASSWORD = "staple-of-the-key"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Self-signed certificates, each its own authority. The broker's is valid for 127.0.0.1 only."""
    openssl, directory = require("openssl", "openssl"), tmp_path_factory.mktemp("certificates")
    for name in ("broker", "client", "stranger"):
        protection = f"-passout pass:{KEY_PASSWORD}" if name == "client" else "-nodes"
        request = (
            f"req -x509 -newkey rsa:2048 -days 2 -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 {protection}"
        )
        command = [openssl, *request.split(), "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
    (directory / "broker.pem").write_text(
        (directory / "broker.key").read_text() + (directory / "broker.crt").read_text()
    )
    for name, secret in {"password": PASSWORD, "key-password": KEY_PASSWORD, "wrong": "not-the-one"}.items():
        (directory / name).write_text(secret + "\n")
    return directory


@pytest.fixture(scope="module")
def guarded(files, tmp_path_factory):
    require_kafka()
    security, secure = "org.apache.kafka.common.security", "listener.name.secure"
    scram = f"{security}.scram.ScramLoginModule required;"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files / "client.crt",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        f"{secure}.plain.sasl.jaas.config": f'{security}.plain.PlainLoginModule required user_watcher="{PASSWORD}";',
        f"{secure}.scram-sha-256.sasl.jaas.config": scram,
        f"{secure}.scram-sha-512.sasl.jaas.config": scram,
        # Kafka's own validator of unsigned tokens, which checks their subject, expiry and scope.
        f"{secure}.oauthbearer.sasl.jaas.config": f"{security}.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";',
        "create.topic.policy.class.name": "ServerlessPolicy",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=client",
    }
    listeners, plugins = {"SECURE": "SASL_SSL", "MUTUAL": "SSL"}, [Path(__file__).with_name("ServerlessPolicy.java")]
    with Broker(tmp_path_factory.mktemp("kafka"), listeners, properties, plugins=plugins) as broker:
        with broker.admin() as admin:
            for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
                admin.alter_user_scram_credentials([UserScramCredentialUpsertion("watcher", mechanism, PASSWORD)])
        grant(broker, ResourceType.TOPIC, broker.new_topic(name="open"), "WRITE")
        yield broker


def grant(broker, kind, name, *operations, pattern=ACLResourcePatternType.LITERAL):
    resource = ResourcePattern(kind, name, pattern)
    with broker.admin() as admin:
        admin.create_acls(
            [ACL("User:watcher", "*", ACLOperation[it], ACLPermissionType.ALLOW, resource) for it in operations]
        )


def sasl(files, mechanism="SCRAM-SHA-512", password="password", ca="broker.crt"):
    login = {"mechanism": mechanism, "username": "watcher", "password": {"file": str(files / password)}}
    return {"sasl": login, **({"tls": {"ca": str(files / ca)}} if ca else {})}


def send_one(directory, address, kafka, topic="open"):
    config = load_config(write_config(directory, [Source("core", "core")], address, kafka=kafka))
    with closing(KafkaTransport(config.kafka)) as transport:
        return transport.send([Message(topic, None, b"hello")])


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_connects_with_sasl_over_tls(guarded, files, tmp_path, mechanism):
    [offset] = send_one(tmp_path, guarded.addresses["SECURE"], sasl(files, mechanism))
    assert guarded.read("open")[offset].value == b"hello"


def oauth(files, **login):
    return {"sasl": {"mechanism": "OAUTHBEARER", **login}, "tls": {"ca": str(files / "broker.crt")}}


def test_connects_with_a_token_from_a_file_if_the_broker_accepts_it(guarded, files, tmp_path, monkeypatch):
    settings = oauth(files, token={"file": "token"}, extensions={"logicalCluster": "one"})
    (tmp_path / "token").write_text(unsigned_token("watcher", "kafka", 60) + "\n")
    [offset] = send_one(tmp_path, guarded.addresses["SECURE"], settings)
    assert guarded.read("open")[offset].value == b"hello"
    (tmp_path / "token").write_text(token := unsigned_token("watcher", "mail", 60))
    monkeypatch.setattr("topowatchd.sources.kafka.client.clients._CONNECT_SECONDS", 1)
    with pytest.raises((Refused, Outage), match=r"SaslAuthenticationFailed|wrong password") as raised:
        send_one(tmp_path, guarded.addresses["SECURE"], settings)
    assert token not in str(raised.value)


def test_gets_tokens_by_client_credentials_and_renews_them(guarded, files, tmp_path):
    with Issuer("watcher", PASSWORD, lifetime=2) as issuer:
        login = {"token_url": issuer.url, "client_id": "watcher", "scope": "kafka"}
        kafka = oauth(files, **login, client_secret={"file": str(files / "password")})
        config = load_config(write_config(tmp_path, [Source("core", "core")], guarded.addresses["SECURE"], kafka=kafka))
        with closing(KafkaTransport(config.kafka)) as transport:
            transport.send([Message("open", None, b"first")])
            assert issuer.issued <= 2
            transport.close()
            time.sleep(2)
            [offset] = transport.send([Message("open", None, b"after the first token expired")])
        assert guarded.read("open")[offset].value == b"after the first token expired"
        wrong = oauth(files, **login, client_secret={"file": str(files / "wrong")})
        with pytest.raises(Refused, match="status 401"):
            send_one(tmp_path, guarded.addresses["SECURE"], wrong)
    with pytest.raises(Outage, match="token_url does not answer"):
        send_one(tmp_path, guarded.addresses["SECURE"], kafka)


def test_the_state_topic_is_created_where_segment_settings_are_forbidden(guarded, tmp_path):
    core = Source("core", guarded.new_topic())
    config = load_config(write_config(tmp_path, [core], guarded.address, state={"topic": "serverless-state"}))
    with running(config, KafkaTransport(config.kafka)) as service:
        assert service.until(lambda view: view.connected and view.streams["core"].last_checkpoint).outages == 0


def test_a_topic_that_policy_forbids_ends_the_daemon_with_the_reason(guarded, tmp_path, caplog):
    file = write_config(tmp_path, [Source("core", "open")], guarded.address, kafka={"alarm_topic": "forbidden"})
    config = load_config(file)
    refusal = pytest.raises(InputError, match="create the Kafka topic forbidden")
    with refusal, running(config, KafkaTransport(config.kafka)) as service:
        service.until(lambda view: view.outages)
    assert "PolicyViolation" in caplog.text and "ask the platform team" in caplog.text


def test_connects_with_mutual_tls_and_an_encrypted_key(guarded, files, tmp_path):
    tls = {
        "ca": "broker.crt",
        "certificate": "client.crt",
        "key": "client.key",
        "key_password": {"file": "key-password"},
    }
    [offset] = send_one(files, guarded.addresses["MUTUAL"], {"tls": tls})
    assert guarded.read("open")[offset].value == b"hello"
    with pytest.raises(Refused, match=r"`key`.*password"):
        send_one(files, guarded.addresses["MUTUAL"], {"tls": {**tls, "key_password": {"file": "wrong"}}})


@pytest.mark.parametrize(
    ("host", "settings", "cause"),
    [
        ("127.0.0.1", {"ca": "stranger.crt"}, "certificate verify failed"),
        ("127.0.0.1", {"ca": None}, "certificate verify failed"),
        ("localhost", {}, "Hostname mismatch"),
    ],
)
def test_refuses_a_wrong_certificate(guarded, files, tmp_path, host, settings, cause):
    with pytest.raises(Refused, match=cause):
        send_one(tmp_path, guarded.addresses["SECURE"].replace("127.0.0.1", host), sasl(files, **settings))


def test_a_wrong_password_is_named_as_the_cause_or_a_likely_one(guarded, files, tmp_path):
    with pytest.raises((Refused, Outage), match=r"SaslAuthenticationFailed|wrong password"):
        send_one(tmp_path, guarded.addresses["SECURE"], sasl(files, password="wrong"))


def test_a_missing_acl_is_reported_with_its_topic(guarded, files, tmp_path):
    with pytest.raises(Refused, match=r"TopicAuthorizationFailed.*closed"):
        send_one(tmp_path, guarded.addresses["SECURE"], sasl(files), guarded.new_topic(name="closed"))


def test_the_documented_acls_suffice_a_stream_without_them_stops_alone_and_no_secret_shows(guarded, files, tmp_path):
    core = Source("core", guarded.new_topic(), baseline="standard-normal")
    alarms, state = guarded.new_topic(), guarded.new_topic(4, **{"cleanup.policy": "compact"})
    grant(guarded, ResourceType.TOPIC, core.topic, "READ")
    grant(guarded, ResourceType.TOPIC, alarms, "WRITE")
    grant(guarded, ResourceType.TOPIC, state, "READ", "WRITE", "DESCRIBE_CONFIGS")
    grant(guarded, ResourceType.GROUP, "guarded", "READ")
    grant(guarded, ResourceType.TRANSACTIONAL_ID, "guarded.", "WRITE", pattern=ACLResourcePatternType.PREFIXED)
    with closing(KafkaTransport(load_config(write_config(tmp_path, [core], guarded.address)).kafka)) as transport:
        transport.send(core.take(450))
    kafka = {**sasl(files), "group": "guarded", "alarm_topic": alarms, "create_topics": False}
    kafka["sasl"]["password"] = {"env": "KAFKA_PASSWORD"}
    sources = [core, Source("hidden", guarded.new_topic()), Source("write-only", "open")]
    file = write_config(tmp_path, sources, guarded.addresses["SECURE"], kafka=kafka, state={"topic": state})
    environment = {**os.environ, "KAFKA_PASSWORD": PASSWORD}
    with Daemon(file, env=environment) as daemon:
        wait_for(lambda: daemon.metric("snapshots_total") == {"core": 450})
        assert daemon.metric("stream_failed") == {"core": 0, "hidden": 1, "write-only": 1}
        assert "must allow READ on topic open" in daemon.log
        shown = [daemon.get(path) for path in ("/", "/metrics", "/api/alarms")]
        assert daemon.stop() == 0
    check = subprocess.run([*TOPOWATCH, "check", file], env=environment, capture_output=True, text=True, check=True)
    assert "will be used" in check.stdout
    assert [record.value for record in guarded.read(alarms)] == core.undisturbed_alarms(load_config(file)) != []
    assert all(text and PASSWORD not in text for text in [*shown, daemon.log, check.stdout + check.stderr])
