"""Decides which of a stream's alarms somebody is told about."""

import time
from collections.abc import Iterable

from topowatchd.service.view import PAGE_LINGER_SECONDS, Page
from topowatchd.stream import AlarmRecord


class Pager:
    """An alarm met in a catch-up is history until the catch-up ends with the alarm still open."""

    def __init__(self) -> None:
        self._pages: dict[str, Page] = {}

    def page(self, alarms: Iterable[AlarmRecord]) -> None:
        for alarm in alarms:
            self._pages.setdefault(alarm.id, Page(alarm))

    def note(self, alarm: AlarmRecord, *, catching_up: bool) -> None:
        if alarm.state == "firing":
            if not catching_up:
                self.page([alarm])
        elif (page := self._pages.pop(alarm.id, None)) and not catching_up:
            self._pages[alarm.id] = Page(page.alarm, time.time())

    def pages(self) -> tuple[Page, ...]:
        horizon = time.time() - PAGE_LINGER_SECONDS
        self._pages = {key: page for key, page in self._pages.items() if page.ended is None or page.ended > horizon}
        return tuple(self._pages.values())
