"""The `prometheus:` section of the config file."""

import re
from urllib.parse import urlsplit

from msgspec import Struct

from topowatchd.config.kafka import Secret, Tls
from topowatchd.config.stream import Duration, Name

HEADER_TEXT = re.compile(r"[!-~]+( [!-~]+)*")


class BasicAuth(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    username: Name
    password: Secret


class PrometheusConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/connect/prometheus.md describes each key."""

    url: str
    tls: bool | Tls | None = None
    basic_auth: BasicAuth | None = None
    bearer_token: Secret | None = None
    tenant: Name | None = None
    tenant_header: str = "X-Scope-OrgID"
    timeout: Duration = Duration(60)

    def __post_init__(self) -> None:
        # No message quotes the URL, which may hold a password.
        if not re.fullmatch(r"https?://(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:\d{1,5})?(/[^\s?#@]*)?", self.url):
            raise ValueError("`url` must be written http://host:port or https://host/path, without a user or a query")
        if self.basic_auth and self.bearer_token:
            raise ValueError("give `basic_auth` or `bearer_token`, not both")
        if self.tls is not None and bool(self.tls) != self.encrypted:
            raise ValueError("`tls` and the scheme of `url` disagree")
        if (self.basic_auth or self.bearer_token) and not self.encrypted and self.tls is None:
            raise ValueError("a secret goes over https, unless `tls: false` says otherwise")
        if not re.fullmatch(r"[\w-]+", self.tenant_header, re.ASCII) or not HEADER_TEXT.fullmatch(self.tenant or "-"):
            raise ValueError("`tenant` and `tenant_header` must be plain ASCII")
        if not 0 < self.timeout <= 3600:
            raise ValueError("`timeout` must be more than zero and at most 1h")

    @property
    def encrypted(self) -> bool:
        return urlsplit(self.url).scheme == "https"
