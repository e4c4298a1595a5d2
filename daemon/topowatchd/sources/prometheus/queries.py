"""What to ask for a stream, and the replies as windows of samples."""

import json
import re
from collections.abc import Collection, Mapping
from functools import lru_cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv

from topowatch.numerics.arrays import Doubles
from topowatchd.config.stream import QUERY
from topowatchd.formats import vocabulary
from topowatchd.formats.collectors.selection import Selection
from topowatchd.formats.window import Window
from topowatchd.sources.prometheus.client import Client, Result
from topowatchd.sources.source import Outage

_PAIRS_TO_LINES = bytes.maketrans(b"[", b"\n"), b'"] \t\r\n'
_COLUMNS = pyarrow.csv.ReadOptions(column_names=["time", "value", "rest"], use_threads=False)
_NUMBERS = pyarrow.csv.ConvertOptions(
    column_types={"time": pa.float64(), "value": pa.float64()}, include_columns=["time", "value"], null_values=[]
)


class _Named(msgspec.Struct):
    name: str = msgspec.field(default="", name="__name__")


def selector(names: Collection[str], where: Mapping[str, str]) -> str:
    """Without names, for the usual ones.

    >>> print(selector(["a.b"], {"job": 'x"y'}))
    {__name__=~"a\\\\.b",job="x\\"y"}
    """
    pattern = "|".join(re.sub(r"[^\w:]", r"\\\g<0>", name) for name in names) or vocabulary.usual_names()
    plain = {tag if re.fullmatch(r"[A-Za-z_]\w*", tag, re.ASCII) else _quoted(tag): text for tag, text in where.items()}
    return (
        "{" + ",".join([f"__name__=~{_quoted(pattern)}", *(f"{tag}={_quoted(it)}" for tag, it in plain.items())]) + "}"
    )


def _quoted(text: str) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def raw_samples(client: Client, matching: str, selection: Selection, since: float, until: float) -> Window:
    """With their own times, after `since` and up to `until`. A range query would repeat them at its steps instead."""
    # Servers differ on whether a range holds its first moment, so ask for a little more.
    query = f"{matching}[{round((until - since) * 1000) + 1}ms]"
    results = client.results("query", query=query, time=f"{until:.3f}")
    named = [(name, result) for result in results if selection[name := _name_of(bytes(result.metric))]]
    return _window(named, since, until)


def evaluated(client: Client, query: str, first: float, last: float, step: float) -> Window:
    """At each step from `first` to `last`."""
    times = {"start": f"{first:.3f}", "end": f"{last:.3f}", "step": f"{round(step * 1000)}ms"}
    return _window([(QUERY, it) for it in client.results("query_range", query=query, **times)], first - step, last)


@lru_cache(maxsize=1 << 20)
def _name_of(labels: bytes) -> str:
    return msgspec.json.decode(labels, type=_Named).name


def _window(results: list[tuple[str, Result]], since: float, until: float) -> Window:
    lines = [bytes(result.values).translate(*_PAIRS_TO_LINES) for _, result in results]
    counts = np.array([text.count(b"\n") - 1 for text in lines], np.intp)
    times, values = _numbers(b"".join(text + b"," for text, count in zip(lines, counts, strict=True) if count > 0))
    if len(times) != counts.sum():
        raise Outage("Prometheus: a series' values are not pairs of a time and a number")
    if (outside := np.flatnonzero((times < since + 0.0005) | (times > until + 0.0005))).size:
        counts -= np.bincount(np.searchsorted(np.cumsum(counts), outside, side="right"), minlength=len(counts))
        times, values = np.delete(times, outside), np.delete(values, outside)
    series = [("", name, bytes(result.metric)) for (name, result), count in zip(results, counts, strict=True) if count]
    return Window(until, series, counts[counts > 0], times, values)


def _numbers(lines: bytes) -> tuple[Doubles, Doubles]:
    """Millions of pairs are read ten times as fast as a table than as JSON."""
    if not lines:
        return np.empty(0), np.empty(0)
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(lines), _COLUMNS, convert_options=_NUMBERS)
    except pa.ArrowInvalid as error:
        raise Outage(f"Prometheus: a series' values are not numbers: {str(error)[:200]}") from None
    return table["time"].to_numpy(), table["value"].to_numpy()
