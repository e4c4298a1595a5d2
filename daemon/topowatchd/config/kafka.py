"""The `kafka:` section of the config file."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from topowatchd.config.stream import Duration
from topowatchd.errors import InputError

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?")


def check_topic_name(key: str, name: str | None) -> None:
    if name is not None and not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError(f"`{key}`: {name!r} is not a topic name; Kafka allows letters, digits, '.', '_' and '-'")


def is_address(text: str, *, needs_port: bool) -> bool:
    match = _ADDRESS.fullmatch(text)
    return match is not None and (int(match[2]) < 65536 if match[2] else not needs_port)


class Secret(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where to find a secret. The value itself is never kept in a config, so nothing can print it."""

    file: Path | None = None
    env: str | None = None

    def __post_init__(self) -> None:
        if (self.file is None) == (self.env is None):
            raise ValueError("give either `file` or `env`")

    def reveal(self) -> str:
        if self.file is None:
            if not (value := os.environ.get(self.env or "")):
                raise InputError(f"the environment variable {self.env} should hold a secret, but is empty or not set")
            return value
        try:
            return self.file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise InputError(f"cannot read the secret in {self.file}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f"cannot read the secret in {self.file}: it is not UTF-8 text") from None


class Tls(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    key_password: Secret | None = None

    def __post_init__(self) -> None:
        if self.certificate is None and (self.key or self.key_password):
            raise ValueError("a `key` needs its `certificate`")


class Sasl(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
    username: str
    password: Secret


class KafkaConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/configuration.md describes each key."""

    brokers: str | tuple[str, ...]
    group: Annotated[str, Meta(min_length=1)] = "topowatch"
    alarm_topic: str = "topowatch.alarms"
    rejected_topic: str | None = None
    create_topics: bool = False
    session_timeout: Duration = Duration(15)
    tls: bool | Tls | None = None
    sasl: Sasl | None = None

    def __post_init__(self) -> None:
        if not self.addresses or not all(is_address(address, needs_port=False) for address in self.addresses):
            # Not quoted, since a URL may hold a password.
            raise ValueError("`brokers` must list addresses written host:port, without a scheme")
        check_topic_name("alarm_topic", self.alarm_topic)
        check_topic_name("rejected_topic", self.rejected_topic)
        if not 1 <= self.session_timeout <= 240:
            raise ValueError("`session_timeout` must be between 1s and 4m")

    @property
    def addresses(self) -> list[str]:
        listed = self.brokers if isinstance(self.brokers, str) else ",".join(self.brokers)
        return listed.replace(",", " ").split()

    @property
    def encrypted(self) -> bool:
        """A password goes over TLS unless `tls: false` says otherwise."""
        return self.sasl is not None if self.tls is None else self.tls is not False

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.encrypted else "PLAINTEXT")
