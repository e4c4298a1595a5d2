"""InfluxDB's line protocol, which Telegraf writes by default: `port,host=r1 rx=912i,load=0.4 1800000000000000000`."""

import re

from topowatchd.formats.collectors.formats import Decoder, Point, Series

# Possessive quantifiers keep the time to match or refuse a line linear in its length.
_NAME = rb"(?:[^\\ ,=\n]++|\\.)++"
_VALUE = rb'(?:"(?:[^"\\]++|\\[\s\S])*+"|[^ ,"\r\n]++)'
_LINE = re.compile(
    rb"((?:[^\\ ,\n]++|\\.)++)((?:[^\\ \n]++|\\.)*+) ++(%b=%b(?:,%b=%b)*+)(?: ++(-?\d{1,20}))? *+\r?(?:\n|\Z)"
    % (_NAME, _VALUE, _NAME, _VALUE)
)
_BLANK_OR_COMMENT = re.compile(rb"\s++|#.*+")
_FIELD = re.compile(rb"(%b)=(%b),?" % (_NAME, _VALUE))
_TAG = re.compile(rb",(%b)=((?:[^\\,]++|\\.)*+)" % _NAME)
_ESCAPE = re.compile(r"\\([ ,=])")


def _text(escaped: bytes) -> str:
    text = escaped.decode()
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


class LineProtocol(Decoder):
    def points(self, value: bytes) -> list[Point]:
        points: list[Point] = []
        position = 0
        while position < len(value):
            if value[position] in b"# \t\r\n" and (skipped := _BLANK_OR_COMMENT.match(value, position)):
                position = skipped.end()
                continue
            if not (line := _LINE.match(value, position)):
                raise ValueError(f"not line protocol at byte {position}: {value[position : position + 60]!r}")
            position = line.end()
            name, tags, fields, time = line.groups()
            if self.selection.measurement in (None, measurement := _text(name)):
                for key, number in _FIELD.findall(fields):
                    if self.selection[metric := _text(key)]:
                        points.append(((measurement, metric, tags), int(time) if time else None, _number(number)))
        return points

    def tags(self, series: Series) -> dict[str, str]:
        return {_text(tag): _text(text) for tag, text in _TAG.findall(series[2])}


def _number(field: bytes) -> str:
    """Integers end in `i` or `u`, and strings are quoted."""
    return (field[:-1] if field[-1] in b"iu" else field.strip(b'"')).decode()
