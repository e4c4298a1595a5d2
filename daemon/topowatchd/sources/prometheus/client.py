"""Asks the HTTP API, and takes nothing less than a whole answer."""

import re
import ssl
import time
from typing import Generic, TypeVar

import httpx
import msgspec
from msgspec import Raw, Struct

from topowatchd.config.prometheus import HEADER_TEXT, PrometheusConfig
from topowatchd.errors import InputError
from topowatchd.sources.source import Outage, Refused
from topowatchd.sources.tls import tls_context

Data = TypeVar("Data")

_MOST_BYTES = 512 << 20
_CONNECT_SECONDS = 10.0
# Thanos and a VictoriaMetrics cluster otherwise answer with what they can reach.
_WHOLE_OR_NOTHING = {"partial_response": "false", "deny_partial_response": "1", "nocache": "1"}
_OVER_A_LIMIT = re.compile(r"too many samples|exceed|limit|too large|cannot select more", re.IGNORECASE)


class BadQuery(InputError):
    """The server will not run this query. Others may work."""


class TooMuch(BadQuery):
    """A shorter stretch of time may do."""


class TooSlow(Outage):
    """So it may here, at the next try."""


class Result(Struct, gc=False):
    metric: Raw = Raw(b"{}")
    values: Raw = Raw(b"[]")
    value: tuple[float, str] | None = None


class Results(Struct):
    result: list[Result] | None = None


class _Reply(Struct, Generic[Data]):
    status: str
    data: Data | None = None
    warnings: list[str] | None = None
    is_partial: bool = msgspec.field(default=False, name="isPartial")


class Client:
    """Safe to use from several threads. It follows no redirect and no proxy, so a secret goes only to `url`."""

    def __init__(self, config: PrometheusConfig) -> None:
        self._config = config
        self._credentials()
        self._http = httpx.Client(
            base_url=config.url.rstrip("/") + "/api/v1/",
            headers={config.tenant_header: config.tenant} if config.tenant else {},
            verify=tls_context(config.tls, "prometheus") if config.encrypted else True,
            timeout=httpx.Timeout(config.timeout, connect=min(config.timeout, _CONNECT_SECONDS)),
            trust_env=False,
        )

    def close(self) -> None:
        self._http.close()

    def _credentials(self) -> tuple[tuple[str, str] | None, dict[str, str]]:
        """Read for each request, since secrets are rotated."""
        basic, bearer = self._config.basic_auth, self._config.bearer_token
        if bearer and not HEADER_TEXT.fullmatch(token := bearer.reveal("prometheus.bearer_token").strip()):
            raise InputError("prometheus.bearer_token: the secret is not one line of ASCII")
        user = (str(basic.username), basic.password.reveal("prometheus.basic_auth.password")) if basic else None
        return user, {"Authorization": f"Bearer {token}"} if bearer else {}

    def now(self) -> float:
        """By the server's clock, which stamps the samples."""
        for result in self.results("query", query="vector(time())"):
            return float((result.value or (0, "0"))[1])
        raise Outage("Prometheus: it does not tell its time")

    def metric_names(self, since: float) -> list[str]:
        return self._ask("label/__name__/values", list[str], {"start": f"{since:.0f}"}) or []

    def results(self, endpoint: str, **parameters: str) -> list[Result]:
        return (self._ask(endpoint, Results, parameters) or Results()).result or []

    def _ask(self, endpoint: str, shape: type[Data], parameters: dict[str, str]) -> Data | None:
        response, body = self._get(endpoint, parameters | _WHOLE_OR_NOTHING)
        if response.status_code != 200:
            raise self._failure(response, body)
        try:
            reply: _Reply[Data] = msgspec.json.decode(body, type=_Reply[shape])  # type: ignore[valid-type]
        except msgspec.DecodeError as error:
            raise Outage(f"Prometheus: the reply is cut short, or is not its API's: {error}") from None
        # Remarks on the query itself come as warnings too.
        warnings = [warning for warning in reply.warnings or () if not warning.startswith("PromQL ")]
        if reply.status != "success" or reply.is_partial or warnings:
            raise Outage(
                f"Prometheus: the reply is partial, so it is not used: {''.join(warnings[:1]) or reply.status:.300}"
            )
        return reply.data

    def _get(self, endpoint: str, parameters: dict[str, str]) -> tuple[httpx.Response, bytearray]:
        (user, headers), body = self._credentials(), bytearray()
        deadline = time.monotonic() + self._config.timeout
        # Compressing a reply takes the server longer than sending it takes any nearby link.
        headers |= {} if self._config.encrypted else {"Accept-Encoding": "identity"}
        try:
            with self._http.stream("GET", endpoint, params=parameters, headers=headers, auth=user) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _MOST_BYTES:
                        raise TooMuch(f"Prometheus: a reply is over {_MOST_BYTES >> 20} MiB")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except httpx.ReadTimeout:
            raise TooSlow(f"Prometheus: no whole reply within {self._config.timeout:g} s") from None
        except (httpx.HTTPError, ssl.SSLError) as error:
            untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            raise (Refused if untrusted else Outage)(f"Prometheus at {self._config.url}: {error}") from None
        return response, body

    def _failure(self, response: httpx.Response, body: bytearray) -> Exception:
        status, said = response.status_code, f"Prometheus at {self._config.url} answered {response.status_code}"
        if status in (401, 403):  # a proxy's page may repeat the credentials
            return Refused(f"{said}; check `basic_auth`, `bearer_token` and `tenant`")
        if status == 404 or response.is_redirect:
            return Refused(f"{said}; `url` must be the address below which /api/v1/query lies")
        try:
            cause = str(msgspec.json.decode(body)["error"])[:300]
        except (msgspec.DecodeError, KeyError, TypeError):
            return Outage(f"{said} {response.reason_phrase}")
        if status in (400, 413, 422):
            return (TooMuch if _OVER_A_LIMIT.search(cause) and "parse" not in cause else BadQuery)(f"{said}: {cause}")
        return (TooSlow if "time" in cause else Outage)(f"{said}: {cause}")
