"""The `kafka:` section of the config file."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from topowatchd.config.stream import Duration
from topowatchd.errors import InputError

_TOKEN_URL = re.compile(r"https://[^@]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/.*)?")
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

    def reveal(self, key: str = "a secret") -> str:
        """Errors name the config's `key`, and not the variable or file, in whose place the secret may have been put."""
        if self.file is None:
            if not (value := os.environ.get(self.env or "")):
                raise InputError(f"{key}: `env` must name an environment variable that is set, and not empty")
            return value
        try:
            return self.file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise InputError(f"{key}: cannot read the file that `file` names: {error.strerror}") from None
        except ValueError:
            raise InputError(f"{key}: `file` must name a file of UTF-8 text") from None


class Tls(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    key_password: Secret | None = None

    def __post_init__(self) -> None:
        if self.certificate is None and (self.key or self.key_password):
            raise ValueError("a `key` needs its `certificate`")
        if pasted := [key for key in ("ca", "certificate", "key") if "-----BEGIN" in str(getattr(self, key))]:
            raise ValueError(f"`{pasted[0]}` takes the path of a PEM file, not its text")


class Sasl(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"]
    username: str | None = None
    password: Secret | None = None
    token: Secret | None = None
    token_url: str | None = None
    client_id: str | None = None
    client_secret: Secret | None = None
    scope: str | None = None
    extensions: dict[str, str] = {}
    service_name: str | None = None

    def __post_init__(self) -> None:
        needed, optional = {
            "OAUTHBEARER": (["token"], ["extensions"])
            if self.token
            else (["token_url", "client_id", "client_secret"], ["scope", "extensions"]),
            "AWS_MSK_IAM": ([], []),
            "GSSAPI": ([], ["service_name"]),
        }.get(self.mechanism, (["username", "password"], []))
        given = [key for key in self.__struct_fields__[1:] if getattr(self, key)]
        if missing := [key for key in needed if key not in given]:
            instead = ", or else `token`" if self.mechanism == "OAUTHBEARER" else ""
            raise ValueError(f"{self.mechanism} needs `{'`, `'.join(missing)}`{instead}")
        if stray := [key for key in given if key not in (*needed, *optional)]:
            raise ValueError(f"`{stray[0]}` has no meaning for {self.mechanism}{' with `token`' * ('token' in needed)}")
        if self.token_url and not _TOKEN_URL.fullmatch(self.token_url):
            raise ValueError("`token_url` must hold no password, and begin with https:// unless it is on loopback")


class KafkaConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/reference/configuration.md describes each key."""

    brokers: str | tuple[str, ...]
    group: Annotated[str, Meta(min_length=1)] = "topowatch"
    alarm_topic: str = "topowatch.alarms"
    rejected_topic: str | None = None
    create_topics: bool = False
    session_timeout: Duration = Duration(15)
    request_timeout: Duration = Duration(15)
    idle_timeout: Duration = Duration(180)
    max_request_bytes: Annotated[int, Meta(ge=600_000, le=1 << 30)] = 64 << 20
    """By default the broker's own limit decides. A checkpoint's chunk must fit."""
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
        # A request blocks the loop, which counts as stuck after two minutes.
        if not 1 <= self.request_timeout <= 60:
            raise ValueError("`request_timeout` must be between 1s and 1m")
        if not self.request_timeout < self.idle_timeout <= 86_400:
            raise ValueError("`idle_timeout` must be longer than `request_timeout`, and at most 1d")
        if self.sasl and self.sasl.mechanism == "AWS_MSK_IAM" and not self.encrypted:
            raise ValueError("AWS_MSK_IAM needs TLS")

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
