"""Writes an interface's counter as each collector does."""

import json
from datetime import UTC, datetime

import numpy as np
from google.protobuf import json_format
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from support.streams import PERIOD, START


def _nanoseconds(time):
    return round(time * 1000) * 1_000_000


def telegraf_json(device, port, time, value):
    tags = {"host": "collector", "ifName": port, "source": device}
    return json.dumps({"fields": {"in": 7, "out": value}, "name": "port", "tags": tags, "timestamp": time})


def telegraf_line(device, port, time, value):
    return f'port,host=collector,ifName={port},source={device} alias="to the, core",out={value}u {_nanoseconds(time)}\n'


def gnmic(device, port, time, value):
    event = {
        "name": "ports",
        "timestamp": _nanoseconds(time),
        "tags": {"interface_name": port, "source": f"{device}:57400"},
    }
    return json.dumps([event | {"values": {"/interface/statistics/out-octets": str(value)}}, event])


def prometheus(device, port, time, value):
    labels = {"__name__": "out_total", "ifName": port, "instance": f"{device}.example.net:9100"}
    stamp = datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")
    return json.dumps({"labels": labels, "name": "out_total", "timestamp": stamp, "value": str(value)})


def otlp(device, port, time, value, temporality=2, since=START - 3600):
    def attributes(key, text):
        return [{"key": key, "value": {"stringValue": text}}]

    times = {"startTimeUnixNano": str(_nanoseconds(since)), "timeUnixNano": str(_nanoseconds(time))}
    point = {"attributes": attributes("port", port), "asInt": str(value), **times}
    total = {"dataPoints": [point], "aggregationTemporality": temporality, "isMonotonic": True}
    metrics = [{"name": "out", "sum": total}, {"name": "delay", "histogram": {"dataPoints": [{"count": "3"}]}}]
    group = {"resource": {"attributes": attributes("host.name", device)}, "scopeMetrics": [{"metrics": metrics}]}
    return json.dumps({"resourceMetrics": [group]})


def otlp_proto(device, port, time, value, **more):
    signed = (value + 2**63) % 2**64 - 2**63
    return json_format.Parse(otlp(device, port, time, signed, **more), MetricsData()).SerializeToString()


def flat_json(device, port, time, value):
    return json.dumps({"ts": time, "router": device, "port": port, "out": value, "in": 7, "poll": f"#{time}"})


# For each format: its writer, the metric, and the templates for the device and its interface.
FORMATS = {
    "telegraf-json": (telegraf_json, "out", "{source}", "{ifName}"),
    "telegraf-line": (telegraf_line, "out", "{source}", "{ifName}"),
    "gnmic": (gnmic, "/interface/statistics/out-octets", "{source|host}", "{interface_name}"),
    "prometheus-kafka-adapter": (prometheus, "out_total", "{instance|short}", "{ifName}"),
    "otlp-json": (otlp, "out", "{host.name}", "{port}"),
    "otlp-proto": (otlp_proto, "out", "{host.name}", "{port}"),
    "json": (flat_json, "out", "{router}", "{port}"),
}


def settings(format="telegraf-json", on_links=False):
    _, metric, device, interface = FORMATS[format]
    names = {"signal_on": "links", "device": device, "interface": interface} if on_links else {"node": device}
    return {"format": format, "metric": metric, **names, **({} if "otlp" in format else {"kind": "counter"})}


def sample(device, tick, value, port="e0", format="telegraf-json"):
    record = FORMATS[format][0](device, port, START + tick * PERIOD, value)
    return record if isinstance(record, bytes) else record.encode()


def counter_records(rates, names, format="telegraf-json", first=2**62, bits=64):
    """(tick, column, record) for counters whose rate at each tick from 0 is that row of `rates`."""
    totals = np.vstack([np.zeros(len(names)), np.cumsum(rates, axis=0) * PERIOD])
    for tick, row in enumerate(totals, -1):
        for column, (name, total) in enumerate(zip(names, row, strict=True)):
            device, _, port = name.partition(":")
            yield tick, column, sample(device, tick, (first + int(total)) % 2**bits, port or "e0", format)
