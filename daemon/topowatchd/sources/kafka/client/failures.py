"""Turns kafka-python's ways of failing, hanging among them, into the transport's errors."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from kafka import errors

from topowatchd.sources.background import in_background
from topowatchd.sources.kafka.client.internals import PROGRAMMING_ERRORS
from topowatchd.sources.kafka.protocol import Expired, Fenced
from topowatchd.sources.source import Outage, Refused

Result = TypeVar("Result")

_LASTING = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.InvalidTopicError,
    errors.InvalidSessionTimeoutError,
    errors.InconsistentGroupProtocolError,
    errors.CorruptRecordError,
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidPartitionsError,
    errors.InvalidRecordError,
    errors.InvalidTransactionTimeoutError,
    errors.RecordListTooLargeError,
    errors.UnsupportedCodecError,
    errors.UnsupportedVersionError,
    errors.KafkaConfigurationError,
)
_LASTING_HANDSHAKE_FAULTS = ("CERTIFICATE", "UNKNOWN_CA", "SaslAuthenticationFailed", "UnsupportedSaslMechanism")


class _ConnectionFaults(logging.Handler):
    """kafka-python raises a bare timeout when it cannot connect. The cause goes only to its log, many times over."""

    latest = ""
    bug: BaseException | None = None
    """A programming error that one of its threads has swallowed."""

    @property
    def lasting(self) -> bool:
        return any(fault in self.latest for fault in _LASTING_HANDSHAKE_FAULTS)

    def emit(self, record: logging.LogRecord) -> None:
        logged = [*(record.exc_info or ()), *(record.args or ())]
        self.bug = next((it for it in logged if isinstance(it, PROGRAMMING_ERRORS)), self.bug)
        if (found := re.search("Connection (failed|lost): .*", record.getMessage())) and not self.lasting:
            # The last of a series of attempts may just be cut short by the deadline, which explains nothing.
            timed_out = re.search("TimedOut|Timeout", found[0])
            self.latest = self.latest if timed_out and self.latest else found[0]


connection_faults = _ConnectionFaults(logging.ERROR)


def take_over_client_log() -> None:
    client_log = logging.getLogger("kafka")
    client_log.addHandler(connection_faults)
    client_log.setLevel(logging.ERROR)
    client_log.propagate = False


@contextmanager
def translated() -> Iterator[None]:
    """Anything that is no failure of Kafka or of the network passes as it is: reconnecting would not cure it."""
    connection_faults.latest, connection_faults.bug = "", None
    try:
        yield
    except errors.CommitFailedError as error:
        raise Fenced("the group has rebalanced") from error
    except (errors.InvalidProducerEpochError, errors.ProducerFencedError) as error:
        # No other producer has this one's transactional id, so it was the broker that moved the epoch on.
        raise Expired("Kafka: a transaction took over twice kafka.session_timeout, and was aborted") from error
    except _LASTING as error:
        raise Refused(f"Kafka: {error}") from error
    except (errors.KafkaError, OSError) as error:
        if connection_faults.bug is not None:
            raise connection_faults.bug from error
        cause, kind = connection_faults.latest, Refused if connection_faults.lasting else Outage
        what = str(error) if isinstance(error, errors.KafkaError) else repr(error)
        if "bootstrap" in what and cause.endswith("socket disconnected"):
            # Over TLS, kafka-python drops a broker's reason if it arrives together with the end of the connection.
            cause += ". A broker does that on a wrong password, client certificate, `tls` or `sasl` setting"
        raise kind(f"Kafka: {what}" + (f". {cause}" if cause else "")) from error


def within(seconds: float, call: Callable[[], Result]) -> Result:
    """Bound a call that takes no timeout. After a timeout its client must be closed."""
    try:
        return in_background(call).result(seconds)
    except TimeoutError:
        raise errors.KafkaTimeoutError(f"no answer in {seconds:g} s") from None
