"""TLS and SASL, as kafka-python's settings. No error quotes a value: any of them may be a secret in the wrong place."""

import importlib
from typing import Any

from topowatchd.config.kafka import KafkaConfig, Sasl
from topowatchd.sources.kafka.client.oauth import TokenProvider
from topowatchd.sources.source import Refused
from topowatchd.sources.tls import tls_context

_PACKAGES = {"AWS_MSK_IAM": "botocore", "GSSAPI": "gssapi"}


class Security:
    def __init__(self, config: KafkaConfig) -> None:
        self._config, sasl = config, config.sasl
        self._tokens = TokenProvider(sasl) if sasl and sasl.mechanism == "OAUTHBEARER" else None

    def settings(self) -> dict[str, Any]:
        """Reads secrets and certificates afresh, so a reconnection picks up rotated ones. Asks no server."""
        config = self._config
        settings: dict[str, Any] = {"security_protocol": config.protocol}
        if config.encrypted:
            settings["ssl_context"] = tls_context(config.tls, "kafka")
        return settings | (self._sasl_settings(config.sasl) if config.sasl else {})

    def _sasl_settings(self, sasl: Sasl) -> dict[str, Any]:
        if package := _PACKAGES.get(sasl.mechanism):
            try:
                importlib.import_module(package)
            except (ImportError, OSError) as error:
                raise Refused(f"kafka.sasl: {sasl.mechanism} needs `pip install {package}` ({error})") from None
        secrets = {key: getattr(sasl, key) for key in ("password", "token", "client_secret")}
        revealed = {key: secret.reveal(f"kafka.sasl.{key}") for key, secret in secrets.items() if secret}
        return {
            "sasl_mechanism": sasl.mechanism,
            "sasl_plain_username": sasl.username,
            "sasl_plain_password": revealed.get("password"),
            "sasl_oauth_token_provider": self._tokens,
            "sasl_kerberos_service_name": sasl.service_name or "kafka",
        }

    def log_in(self) -> None:
        """Get credentials before connecting: on kafka-python's thread, a failure to would pass for a timeout."""
        if self._tokens is not None:
            self._tokens.token()
        elif self._config.sasl and self._config.sasl.mechanism == "AWS_MSK_IAM":
            _find_aws_credentials()


def _find_aws_credentials() -> None:
    session = importlib.import_module("botocore.session").Session()
    failures = importlib.import_module("botocore.exceptions")
    try:
        if not session.get_config_variable("region"):
            raise Refused("kafka.sasl: AWS_MSK_IAM needs the cluster's region; set AWS_DEFAULT_REGION")
        if (credentials := session.get_credentials()) is None:
            raise Refused("kafka.sasl: AWS_MSK_IAM found no credentials in the environment, a profile or a role")
        credentials.get_frozen_credentials()
    except (failures.BotoCoreError, failures.ClientError) as error:
        raise Refused(f"kafka.sasl: AWS_MSK_IAM cannot get credentials: {error}") from None
