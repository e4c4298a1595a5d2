"""Flat JSON, as scripts and exporters write it: an object, a list of objects, or one object a line."""

from typing import Any

import msgspec

from topowatchd.config.stream import Fields, StreamConfig
from topowatchd.formats import vocabulary
from topowatchd.formats.collectors.formats import Decoder, Point
from topowatchd.formats.collectors.selection import Selection
from topowatchd.formats.records import BadRecord

_TIMES = ("time", "timestamp", "@timestamp", "ts", "clock")
_decode = msgspec.json.Decoder(dict[str, Any] | list[dict[str, Any]]).decode_lines


def rows_in(value: bytes) -> list[dict[str, Any]]:
    return [row for line in _decode(value) for row in (line if isinstance(line, list) else (line,))]


class FlatJson(Decoder):
    """Only named fields are tags: one that changes, such as a status or a sequence number, would split its series."""

    per_second = None

    def __init__(self, selection: Selection, config: StreamConfig) -> None:
        super().__init__(selection)
        self._fields = fields = config.fields or Fields()
        self._times = (fields.time,) if fields.time else _TIMES
        templates = [it for it in (config.node, config.device, config.interface) if it]
        usual = () if config.node else (*vocabulary.DEVICE_TAGS, *vocabulary.INTERFACE_TAGS)
        tags = {*fields.tags, *config.where, *(tag for it in templates for tag in it.tags), *usual}
        self._tags = sorted(tags - {fields.metric, fields.value})

    def points(self, value: bytes) -> list[Point]:
        return [point for row in rows_in(value) for point in self._points(row)]

    def _points(self, row: dict[str, Any]) -> list[Point]:
        fields, timed = self._fields, next((name for name in self._times if name in row), None)
        if fields.metric:
            if not isinstance(row.get(fields.metric), str) or fields.value not in row:
                raise BadRecord("wrong_type", f"it lacks the field {fields.metric!r} or {fields.value!r}")
            values = {row[fields.metric]: row[fields.value]}
        else:
            values = {name: value for name, value in row.items() if name != timed and name not in self._tags}
        if not (picked := list(self._picked("", values))):
            return []
        if timed is None:
            raise BadRecord("bad_time", f"it has no field {self._times[0]!r}; name the time's field under `fields`")
        tags = msgspec.json.encode({tag: row[tag] for tag in self._tags if row.get(tag) is not None})
        return [(("", name, tags), row[timed], values[name]) for name in picked]
