import logging

import pytest
from kafka import errors

from topowatchd.sources.kafka import Outage
from topowatchd.sources.kafka.client.failures import take_over_client_log, translated

HUNG_UP = "Connection lost: KafkaConnectionError: socket disconnected"
TIMED_OUT = "Connection lost: [Error 7] RequestTimedOutError: Request timed out after 240 ms"


@pytest.mark.parametrize(("attempts", "cause"), [([HUNG_UP, TIMED_OUT], "wrong password"), ([TIMED_OUT], "timed out")])
def test_an_attempt_that_is_cut_short_does_not_hide_why_the_others_failed(attempts, cause):
    take_over_client_log()
    with pytest.raises(Outage, match=cause), translated():
        for attempt in attempts:
            logging.getLogger("kafka.net.connection").error(attempt)
        raise errors.KafkaTimeoutError("Unable to bootstrap")
