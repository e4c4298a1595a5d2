"""Sends alarms, forwarded snapshots and rejected records to Kafka, whichever source their stream reads."""

import logging
import time
from collections.abc import Collection, Mapping

from topowatchd.config.kafka import KafkaConfig
from topowatchd.service.journal import Journal
from topowatchd.service.rejects import Rejects
from topowatchd.service.runner import Runner
from topowatchd.sources.kafka import Message, Refused
from topowatchd.sources.kafka.source import KafkaSource

log = logging.getLogger(__name__)

_RETRY_SECONDS = 10.0


class Outlet:
    def __init__(self, kafka: KafkaSource, config: KafkaConfig) -> None:
        self._kafka, self._config = kafka, config
        self._refused_until: dict[str, float] = {}

    def deliver(self, journals: Collection[Journal], runners: Mapping[str, Runner], rejects: Rejects) -> None:
        """An `Outage` leaves all that is unsent as it is, to be sent again."""
        if not self._kafka.usable:
            return
        now = time.monotonic()
        self._refused_until = {name: until for name, until in self._refused_until.items() if until > now}
        outboxes = {
            journal: messages
            for journal in journals
            if journal.stream not in self._refused_until
            and (messages := self._messages(journal, runners.get(journal.stream)))
        }
        try:
            self._send(outboxes, runners)
        except Refused:
            for journal, messages in outboxes.items():
                self._send_alone(journal, messages, runners)
        topic = self._config.rejected_topic
        rejects.deliver(self._kafka.transport if topic and self._kafka.has_topic(topic) else None)

    def _messages(self, journal: Journal, runner: Runner | None) -> list[Message]:
        key = journal.stream.encode()
        messages = [Message(self._config.alarm_topic, key, alarm.to_json()) for alarm in journal.unsent]
        if runner is not None and (topic := runner.blueprint.config.forward_to):
            messages += [Message(topic, key, snapshot) for snapshot in runner.snapshots]
        return messages

    def _send(self, outboxes: Mapping[Journal, list[Message]], runners: Mapping[str, Runner]) -> None:
        if outboxes:
            self._kafka.transport.send([message for messages in outboxes.values() for message in messages])
        for journal in outboxes:
            journal.mark_sent()
            if runner := runners.get(journal.stream):
                runner.snapshots = []

    def _send_alone(self, journal: Journal, messages: list[Message], runners: Mapping[str, Runner]) -> None:
        """So that what Kafka refuses of one stream stops no other."""
        try:
            self._send({journal: messages}, runners)
        except Refused as error:
            self._refused_until[journal.stream] = time.monotonic() + _RETRY_SECONDS
            if (runner := runners.get(journal.stream)) and runner.stream is not None:
                runner.fail(error)
            else:
                log.error("stream %r: cannot send its alarms: %s", journal.stream, error)
