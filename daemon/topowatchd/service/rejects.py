"""Reports unusable records to the log and the rejected topic, each at a bounded rate."""

import logging
from collections import Counter
from collections.abc import Sequence

from topowatchd.formats.records import Record, Rejection
from topowatchd.service.throttle import Throttle
from topowatchd.sources.kafka import Message, Refused, Transport

log = logging.getLogger(__name__)

_KEPT_BYTES = 64 << 10
_KEPT_KEY_BYTES = 1024
_MOST_PENDING = 200


class Rejects:
    def __init__(self, topic: str | None) -> None:
        self.unrouted: Counter[str] = Counter()
        """Those that reached no stream. A stream counts its own."""
        self._topic = topic
        self._pending: list[Message] = []
        self._sent = Throttle(per_second=10, burst=100)
        self._logged: dict[str, Throttle] = {}

    def report(self, stream: str | None, rejections: Sequence[Rejection]) -> None:
        if not rejections:
            return
        if stream is None:
            self.unrouted.update(rejection.reason for rejection in rejections)
        # By reason, so that a flood of one kind does not hide the first of another.
        for reason, first in {rejection.reason: rejection for rejection in reversed(rejections)}.items():
            if self._may_log(reason):
                level = logging.ERROR if reason == "wrong_partition" else logging.WARNING
                owner = "" if stream is None else f"stream {stream!r}: "
                log.log(level, "%srejected %s (%s): %r", owner, _source(first.record), reason, first.detail)
        if self._topic is not None and len(self._pending) < _MOST_PENDING:
            granted = rejections[: self._sent.take(len(rejections))]
            self._pending += [_copy(self._topic, stream, rejection) for rejection in granted]

    def _may_log(self, kind: str) -> bool:
        if kind not in self._logged:
            self._logged[kind] = Throttle(per_second=1 / 60, burst=5)
        return bool(self._logged[kind].take())

    def deliver(self, transport: Transport | None) -> None:
        """Tries once: these are samples for a person to look at, and never hold up alarms."""
        messages, self._pending = self._pending, []
        try:
            if messages and transport is not None:
                transport.send(messages)
        except Refused as error:
            if self._may_log("delivery"):
                log.error("cannot write to the rejected topic: %s", error)


def _source(record: Record | None) -> str:
    return "a record" if record is None else f"{record.topic}/{record.partition}@{record.offset}"


def _copy(topic: str, stream: str | None, rejection: Rejection) -> Message:
    record = rejection.record
    notes = {"reason": rejection.reason, "detail": rejection.detail, "stream": stream or "", "source": _source(record)}
    key, value = (record.key, record.value) if record else (None, None)
    headers = tuple((name, text.encode(errors="replace")) for name, text in notes.items())
    return Message(topic, key and key[:_KEPT_KEY_BYTES], (value or b"")[:_KEPT_BYTES], headers=headers)
