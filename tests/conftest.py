import pytest

from support.broker import Broker
from support.requires import require


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One real Kafka for the whole run. Tests keep apart by using their own topics and groups."""
    require("java", "default-jre-headless")
    require("mvn", "maven")
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running
