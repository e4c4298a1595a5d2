"""AWS_MSK_IAM and GSSAPI, as far as they go without AWS or Kerberos. Their packages are stand-ins that ask nobody."""

import sys
from types import SimpleNamespace

import pytest

from topowatchd.config.kafka import KafkaConfig, Sasl
from topowatchd.sources.kafka import Refused
from topowatchd.sources.kafka.client.security import Security


def security(mechanism):
    return Security(KafkaConfig(brokers="127.0.0.1:1", sasl=Sasl(mechanism=mechanism)))


@pytest.mark.parametrize(("mechanism", "package"), [("AWS_MSK_IAM", "botocore"), ("GSSAPI", "gssapi")])
def test_a_missing_package_is_named(monkeypatch, mechanism, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(Refused, match=f"pip install {package}"):
        security(mechanism).settings()


@pytest.mark.parametrize(("region", "cause"), [(None, "AWS_DEFAULT_REGION"), ("eu-west-1", "no credentials")])
def test_what_aws_lacks_is_named_before_connecting(monkeypatch, region, cause):
    session = SimpleNamespace(get_config_variable=lambda _: region, get_credentials=lambda: None)
    monkeypatch.setitem(sys.modules, "botocore.session", SimpleNamespace(Session=lambda: session))
    monkeypatch.setitem(sys.modules, "botocore.exceptions", SimpleNamespace(BotoCoreError=OSError, ClientError=OSError))
    with pytest.raises(Refused, match=cause):
        security("AWS_MSK_IAM").log_in()
