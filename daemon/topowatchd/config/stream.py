"""One entry under `streams:` in the config file."""

import math
from collections.abc import Mapping
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import astuple, force_setattr, replace

from topowatch.graph.cabling import ROLES, Role
from topowatch.options import DEFAULT_DETECTORS, LINK_DETECTORS, DetectorOptions
from topowatchd.errors import InputError
from topowatchd.formats.collectors.template import Template
from topowatchd.formats.vocabulary import roles_of
from topowatchd.text.times import format_duration, format_time, parse_duration, parse_time

Format = Literal[
    "snapshot",
    "telegraf-json",
    "telegraf-line",
    "gnmic",
    "prometheus-kafka-adapter",
    "otlp-json",
    "otlp-proto",
    "json",
    "prometheus",
]
Names = str | tuple[str, ...]

DEFAULT_BUDGET_SECONDS = 7 * 86_400
DEFAULT_BUDGET_LEAST_TICKS = 2000
DEFAULT_LATENESS_SECONDS = 30.0
QUERY = "query"
"""The name of the metric that a stream's `query` gives."""
_COLLECTOR_KEYS = ("metric", "measurement", "kind", "where", "node", "device", "interface", "rename", "fields", "query")


class Duration(float):
    """Seconds, written like `10s` or as a bare number."""


class Instant(float):
    """Epoch seconds, written as RFC 3339 or as a bare number."""


class Name(str):
    """Text that YAML may have read as a whole number."""


class Span:
    """A stretch of a stream: a whole number of ticks, or a duration such as `7d`."""

    def __init__(self, written: str | int) -> None:
        self.written = str(written).strip()
        self._seconds = None if self.written.isdecimal() else parse_duration(self.written)

    def ticks(self, period: float) -> int:
        return int(self.written) if self._seconds is None else round(self._seconds / period)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Span) and self.written == other.written

    def __hash__(self) -> int:
        return hash(self.written)

    def __repr__(self) -> str:
        return f"Span({self.written!r})"


def dec_hook(kind: type, value: Any) -> Any:
    """Teaches msgspec this module's types, and paths."""
    if isinstance(value, bool):
        raise ValueError("YAML reads yes, no, on, off, true and false as booleans; put the word in quotes")
    if kind is Duration and isinstance(value, str | int | float):
        return Duration(parse_duration(value) if isinstance(value, str) else value)
    if kind is Instant and isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        return Instant(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())  # YAML's times default to UTC
    if kind is Instant and isinstance(value, str | int | float):
        return Instant(parse_time(value))
    if kind in (Span, Name) and isinstance(value, str | int):
        return kind(value)
    if kind in (Path, Template) and isinstance(value, str | Path):
        return kind(str(value))
    if kind is Template and isinstance(value, dict):
        raise ValueError('YAML reads {tag} as a mapping; put it in quotes: "{tag}"')
    raise TypeError(f"Expected a {kind.__name__.lower()}, got `{type(value).__name__}`")


class MuteConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Nodes and links that neither alarm nor train, always or between two event times, which may recur."""

    nodes: tuple[Name, ...] = ()
    links: tuple[tuple[Name, Name], ...] = ()
    start: Instant | None = field(default=None, name="from")
    until: Instant | None = None
    every: Duration | None = None
    reason: Name = Name("")

    def __post_init__(self) -> None:
        if not self.nodes and not self.links:
            raise ValueError("a mute needs `nodes` or `links`")
        if self.start is not None and self.until is not None and self.until <= self.start:
            raise ValueError("a mute's `until` must be after its `from`")
        if self.every is not None and (self.start is None or self.until is None):
            raise ValueError("a mute with `every` needs `from` and `until`, which say when it first applies")
        if self.every is not None and not (self.until or 0) - (self.start or 0) < self.every < math.inf:
            raise ValueError("a mute's `every` must be longer than from its `from` to its `until`, or it never ends")

    def describe(self) -> str:
        parts = [", ".join([*self.nodes, *(f"{a} to {b}" for a, b in self.links)])]
        parts += [f"{key} {format_time(time)}" for key, time in (("from", self.start), ("until", self.until)) if time]
        parts += [f"every {format_duration(self.every)}"] if self.every else []
        return " ".join(parts) + (f" ({self.reason})" if self.reason else "")


class Roles(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The metric that counts each thing on a port: a name, or its spellings."""

    out: Names = ()
    into: Names = field(default=(), name="in")
    errors: Names = ()
    discards: Names = ()
    speed: Names = ()

    def __post_init__(self) -> None:
        if not self.out and not self.into:
            raise ValueError("`metric` needs `out` or `in` among its roles")


class Fields(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a flat JSON record's fields are called. Without `metric` and `value`, each other field is a metric."""

    time: str = ""
    metric: str = ""
    value: str = ""
    tags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.metric) != bool(self.value):
            raise ValueError(
                "give both `metric` and `value`, or neither: a field is then picked by the stream's `metric`"
            )


def _listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


class StreamConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a stream reads, and how it is watched. docs/reference/configuration.md describes each key."""

    topic: Names | None = None
    """Without one, the stream reads Prometheus."""
    topology: Path
    period: Duration
    false_alarm_every: Span | None = None
    chosen_detectors: tuple[str | DetectorOptions, ...] | None = field(default=None, name="detectors")
    baseline: Literal["learned", "standard-normal"] = "learned"
    new_normal_after: Span | None = None
    mute: tuple[MuteConfig, ...] = ()
    lateness: Duration | None = None
    unit: str = ""

    signal_on: Literal["nodes", "links"] = "nodes"
    counted_by: Literal["sender", "receiver"] = "sender"
    name_from: Literal["id", "label"] | None = None
    columns: tuple[Name, ...] = ()

    format: Format = "snapshot"
    metric: Names | Roles | None = None
    query: str | None = None
    measurement: str | None = None
    kind: Literal["counter", "gauge"] | None = None
    where: dict[str, Name] = {}
    node: Template | None = None
    device: Template | None = None
    interface: Template | None = None
    rename: dict[Name, Name] = {}
    fields: Fields | None = None
    forward_to: str | None = None

    def __post_init__(self) -> None:
        if self.topic is None:
            self._read_prometheus()
        elif not self.topics or not all(self.topics):
            raise ValueError("`topic` is empty")
        elif self.format == "prometheus" or self.query is not None:
            raise ValueError("a stream that reads Prometheus has no `topic`")
        if not 0.001 <= self.period < math.inf:
            raise ValueError("`period` must be at least 1ms")
        if self.lateness is not None and not 0 <= self.lateness < math.inf:
            raise ValueError("`lateness` must not be negative")
        if self.budget_ticks < 2:
            raise ValueError("`false_alarm_every` must be at least two periods")
        if self.new_normal_after is not None and self.new_normal_after.ticks(self.period) < 1:
            raise ValueError("`new_normal_after` must be at least one period")
        if any(mute.every is not None and mute.every < self.period for mute in self.mute):
            raise ValueError("a mute's `every` must be at least one period")
        if len(self.columns) not in (0, 2, 4):
            raise ValueError(
                "`columns` takes the titles of source and target, or of device, interface, peer and its port"
            )
        if self.forward_to in self.topics:
            raise ValueError("`forward_to` must not be a topic that the stream reads")
        if self.format != "snapshot":
            self._check_collector_keys()
        elif stray := [key for key in _COLLECTOR_KEYS if getattr(self, key)]:
            raise ValueError(f"`{stray[0]}` needs a collector's `format`, such as telegraf-json")

    def _read_prometheus(self) -> None:
        if self.format not in ("snapshot", "prometheus") or not (
            self.metric or self.query or self.signal_on == "links"
        ):
            raise ValueError("the key 'topic' is required; or, to read Prometheus, `metric` or `query` and no `format`")
        if self.query is not None and (self.metric is not None or not self.query.strip()):
            raise ValueError("give either `metric`, for raw samples, or a PromQL `query`")
        force_setattr(self, "format", "prometheus")
        force_setattr(self, "kind", self.kind or ("gauge" if self.query else None))

    def _check_collector_keys(self) -> None:
        needed = [] if self.signal_on == "links" else ["node"] if self.query else ["metric", "node"]
        if isinstance(self.metric, Roles) and self.signal_on != "links":
            raise ValueError("`metric` has roles only with signal_on: links")
        if self.metric is not None and not all(names and all(names) for names in self.spellings.values()):
            raise ValueError("`metric` is empty")
        # OTLP says of each metric whether it is a counter, and so do the usual names.
        usual = self.signal_on == "links" and all(roles_of(it) for names in self.spellings.values() for it in names)
        if not self.format.startswith("otlp") and not usual:
            needed.append("kind")
        if missing := [key for key in needed if getattr(self, key) is None]:
            raise ValueError(f"format {self.format} with signal_on: {self.signal_on} needs `{'`, `'.join(missing)}`")
        unused = ["node" if self.signal_on == "links" else "interface"]
        unused += [] if self.format.startswith(("telegraf", "gnmic")) else ["measurement"]
        unused += [] if self.format == "json" else ["fields"]
        if stray := [key for key in unused if getattr(self, key) is not None]:
            raise ValueError(f"`{stray[0]}` has no meaning for format {self.format} with signal_on: {self.signal_on}")

    @property
    def topics(self) -> tuple[str, ...]:
        return _listed(self.topic or ())

    @property
    def detectors(self) -> tuple[str | DetectorOptions, ...]:
        default = LINK_DETECTORS if self.signal_on == "links" else DEFAULT_DETECTORS
        return default if self.chosen_detectors is None else self.chosen_detectors

    @property
    def spellings(self) -> dict[Role | None, tuple[str, ...]]:
        """The names under `metric` by role; under None if it gives no roles."""
        if isinstance(self.metric, Roles):
            return {role: _listed(names) for role, names in zip(ROLES, astuple(self.metric), strict=True) if names}
        if self.query:
            return {None: (QUERY,)}
        return {} if self.metric is None else {None: _listed(self.metric)}

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.spellings.values() for name in names))

    @property
    def budget_ticks(self) -> int:
        """Ticks from one false alarm to the next."""
        if self.false_alarm_every is None:
            return max(round(DEFAULT_BUDGET_SECONDS / self.period), DEFAULT_BUDGET_LEAST_TICKS)
        return self.false_alarm_every.ticks(self.period)

    @property
    def lateness_seconds(self) -> float:
        if self.lateness is not None:
            return float(self.lateness)
        return 0.0 if self.format == "snapshot" else DEFAULT_LATENESS_SECONDS

    def for_snapshots(self) -> "StreamConfig":
        """The same stream, watching whole snapshots of its values."""
        if self.format == "snapshot":
            return replace(self, forward_to=None)
        defaults = StreamConfig(topic=self.topic or "recording", topology=self.topology, period=self.period)
        keys = (*_COLLECTOR_KEYS, "topic", "format", "lateness", "forward_to")
        return replace(self, **{key: getattr(defaults, key) for key in keys})


def choose_stream(streams: Mapping[str, StreamConfig], name: str | None) -> str:
    """For a command's --stream option, which may be left out if there is only one."""
    if name is None and len(streams) == 1:
        [name] = streams
    if name is None or name not in streams:
        raise InputError(f"choose a stream with --stream: {', '.join(streams)}")
    return name
