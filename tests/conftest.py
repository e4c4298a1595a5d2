import pytest

from support.broker import Broker
from support.requires import require_kafka


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One real Kafka for the whole run. Tests keep apart by using their own topics and groups."""
    require_kafka()
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running
