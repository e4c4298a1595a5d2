"""Tokens for OAUTHBEARER: from a secret that something else renews, or by OAuth's client credentials grant."""

import threading
import time
from urllib.parse import quote_plus

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from topowatchd.config.kafka import Sasl
from topowatchd.sources.source import Outage, Refused

_TIMEOUT_SECONDS = 10
_SHARE_OF_LIFE = 0.5
"""A token is renewed well before kafka-python logs in again, which it does when most of a session has passed."""


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 300


class TokenProvider(AbstractTokenProvider):
    """kafka-python asks on each connection's own thread."""

    def __init__(self, sasl: Sasl) -> None:
        self._sasl = sasl
        self._lock = threading.Lock()
        self._token, self._renew_at = "", 0.0

    def extensions(self) -> dict[str, str]:
        return self._sasl.extensions

    def token(self) -> str:
        if self._sasl.token is not None:
            return self._sasl.token.reveal("kafka.sasl.token")
        with self._lock:
            if not self._token or time.monotonic() >= self._renew_at:
                grant = self._request()
                self._token, self._renew_at = grant.access_token, time.monotonic() + _SHARE_OF_LIFE * grant.expires_in
            return self._token

    def _request(self) -> _Grant:
        import httpx  # slow to import

        sasl = self._sasl
        assert sasl.token_url and sasl.client_id and sasl.client_secret, "the config has checked that"
        client = quote_plus(sasl.client_id), quote_plus(sasl.client_secret.reveal("kafka.sasl.client_secret"))
        form = {"grant_type": "client_credentials", **({"scope": sasl.scope} if sasl.scope else {})}
        # Plain HTTP is for this host alone, and must not leave it through a proxy.
        trust_env = sasl.token_url.startswith("https:")
        try:
            reply = httpx.post(sasl.token_url, data=form, auth=client, timeout=_TIMEOUT_SECONDS, trust_env=trust_env)
        except httpx.InvalidURL:
            raise Refused("kafka.sasl.token_url is not a valid URL") from None
        except httpx.HTTPError as error:
            raise Outage(f"kafka.sasl.token_url does not answer: {type(error).__name__}: {error}") from None
        if not reply.is_success:
            passing = reply.is_server_error or reply.status_code in (408, 429)
            raise (Outage if passing else Refused)(f"kafka.sasl.token_url answered with status {reply.status_code}")
        try:
            return msgspec.json.decode(reply.content, type=_Grant, strict=False)
        except msgspec.DecodeError:
            raise Refused("kafka.sasl.token_url did not answer with an `access_token` in JSON") from None
