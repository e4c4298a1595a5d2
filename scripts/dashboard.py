"""The Grafana dashboard, as Python so that each panel is a few lines. `generate.py` writes it out."""

from topowatchd.web.page.runbooks import RUNBOOKS

DATASOURCE = {"type": "prometheus", "uid": "topowatch-prometheus"}
STREAM = 'stream=~"$stream"'
DETECTOR = f'{STREAM}, detector=~"$detector"'
COLUMNS = 24


def panel(kind, title, width, height, targets, defaults=None, overrides=(), **settings):
    return {
        "type": kind,
        "title": title,
        "datasource": DATASOURCE,
        "gridPos": {"w": width, "h": height},
        "targets": [{"refId": chr(ord("A") + number), **target} for number, target in enumerate(targets)],
        "fieldConfig": {"defaults": defaults or {}, "overrides": list(overrides)},
        **settings,
    }


def table_of(query):
    return {"expr": query, "format": "table", "instant": True, "range": False}


def count_of_trouble(title, query, colour, width=5):
    """A number that is green at zero."""
    steps = [{"color": "green", "value": None}, {"color": colour, "value": 1}]
    defaults = {"thresholds": {"mode": "absolute", "steps": steps}, "decimals": 0}
    options = {"colorMode": "background", "graphMode": "none", "reduceOptions": {"calcs": ["lastNotNull"]}}
    return panel("stat", title, width, 4, [table_of(query)], defaults, options=options)


def health(title, query, unit, legend="{{stream}}"):
    """The ten highest series, so that the panel stays readable with a thousand streams."""
    target = {"expr": f"topk(10, {query})", "legendFormat": legend}
    return panel("timeseries", title, 8, 7, [target], {"unit": unit, "min": 0})


def override(matcher, option, properties):
    return {
        "matcher": {"id": matcher, "options": option},
        "properties": [{"id": name, "value": value} for name, value in properties.items()],
    }


def relabel(query, label, source, pattern, value="$1"):
    return f'label_replace({query}, "{label}", "{value}", "{source}", "{pattern}")'


def while_open(labels, matchers=""):
    alarms = f"topowatch_alarm_info{{{STREAM}{matchers}}} and on (instance, stream, id) topowatch_alarm_open == 1"
    return f"max by ({labels}) ({alarms})"


def mapped(results):
    return [{"type": "value", "options": {value: {"index": n, **it} for n, (value, it) in enumerate(results.items())}}]


def open_alarms():
    """As on the status page: the cause, where it is, the summary, and the runbook of its kind."""
    query = while_open("instance, status_page, stream, id, severity, kind, at, summary")
    query = relabel(relabel(query, "address", "instance", "(.+)", "http://$1"), "address", "status_page", "(.+)")
    query = relabel(query, "runbook", "kind", "(.+)")
    url = "${__data.fields.address:raw}/?stream=${__data.fields.stream:percentencode}&alarm=${__data.fields.id}"
    link = {"title": "Open on the status page", "url": url, "targetBlank": True}
    wrapped = {"custom.cellOptions": {"type": "auto", "wrapText": True}}
    severities = mapped({"critical": {"color": "red"}, "warning": {"color": "orange"}})
    columns = {
        "severity": {"custom.width": 90, "custom.cellOptions": {"type": "color-text"}, "mappings": severities},
        "stream": {"custom.width": 120},
        "kind": {"displayName": "cause", "custom.width": 110},
        "at": {"displayName": "where", "custom.width": 200},
        "summary": {**wrapped, "links": [link]},
        "runbook": {
            **wrapped,
            "displayName": "what to check next",
            "mappings": mapped({kind: {"text": text} for kind, text in RUNBOOKS.items()}),
        },
    }
    overrides = [override("byName", name, properties) for name, properties in columns.items()]
    overrides.append(override("byRegexp", "/^(Time|Value|id|address|instance|status_page)$/", {"custom.hidden": True}))
    order = {"id": "organize", "options": {"indexByName": {name: n for n, name in enumerate(columns)}}}
    defaults = {"noValue": "No open alarms"}
    return panel("table", "Open alarms", COLUMNS, 9, [table_of(query)], defaults, overrides, transformations=[order])


def alarm_timeline():
    target = {"expr": while_open("stream, id, kind, at"), "legendFormat": "{{stream}}: {{kind}} at {{at}}"}
    defaults = {"color": {"mode": "fixed", "fixedColor": "red"}, "noValue": "No alarms"}
    options = {"showValue": "never", "legend": {"showLegend": False}}
    return panel("state-timeline", "Alarms by cause", 12, 11, [target], defaults, options=options)


def alarmed_links():
    """Between routers where the signals are on links, as on the status page's map."""

    def ends_of(query, label, joint):
        return relabel(relabel(query, "source", label, f"(.+){joint}.+"), "target", label, f".+{joint}(.+)")

    def directions(end):
        named = relabel(f'topowatch_alarm_link{{{STREAM}, {end}=~".+->.+"}}', "direction", end, "(.+)")
        return ends_of(f"max by (stream, direction) ({named})", "direction", "->")

    cables = while_open("stream, at", ', kind=~"down|flapping|loss|errors", at=~"[^,]+, [^,]+"')
    plain = f'topowatch_alarm_link{{{STREAM}, source!~".+->.+"}}'
    links = " or ".join([plain, directions("source"), directions("target"), ends_of(cables, "at", ", ")])
    # Given edges alone, Grafana makes the nodes. It needs a field `id` that differs for each edge.
    query = f'label_join(max by (stream, source, target) ({links}), "id", " / ", "stream", "source", "target")'
    return panel("nodeGraph", "Alarmed links", 12, 11, [{**table_of(query), "refId": "edges"}])


def alarm_annotations():
    """Shades every graph while an alarm was open, with its summary."""
    return {
        "name": "Alarms",
        "datasource": DATASOURCE,
        "enable": True,
        "iconColor": "red",
        "expr": while_open("stream, id, severity, kind, at, summary"),
        "titleFormat": "{{stream}}: {{kind}} at {{at}}",
        "textFormat": "{{summary}}",
        "tagKeys": "severity,kind",
    }


def evidence():
    closest = f"topk(5, topowatch_evidence{{{DETECTOR}}} - topowatch_threshold)"
    targets = [
        {"expr": f"topowatch_{line} and {closest}", "legendFormat": "{{stream}} " + line}
        for line in ("evidence", "threshold")
    ]
    dashed = override("byFrameRefID", "B", {"custom.lineStyle": {"fill": "dash", "dash": [10, 10]}})
    return panel(
        "timeseries",
        "Evidence against threshold: $detector",
        COLUMNS,
        8,
        targets,
        overrides=[dashed],
        description="The five streams closest to an alarm.",
        repeat="detector",
        repeatDirection="h",
        maxPerRow=2,
    )


def panels():
    return [
        count_of_trouble("Open alarms", f"sum(topowatch_alarms_active{{{STREAM}}})", "red"),
        count_of_trouble("Cables down", f"sum(topowatch_cables_down{{{STREAM}}})", "orange", width=4),
        count_of_trouble("Streams not ready", f"sum(1 - topowatch_stream_ready{{{STREAM}}})", "orange"),
        count_of_trouble("Daemons down", 'sum(1 - up{job="topowatch"})', "red"),
        count_of_trouble("Daemons without Kafka", "sum(1 - topowatch_broker_up)", "red"),
        open_alarms(),
        alarm_timeline(),
        alarmed_links(),
        evidence(),
        health(
            "Alarms in the last day", f"sum by (stream) (increase(topowatch_alarms_total{{{STREAM}}}[1d]))", "short"
        ),
        health("Snapshots", f"rate(topowatch_snapshots_total{{{STREAM}}}[$__rate_interval])", "ops"),
        health("Age of the last snapshot", f"topowatch_snapshot_age_seconds{{{STREAM}}}", "s"),
        health("Nodes without a value", f"topowatch_missing_ratio{{{STREAM}}}", "percentunit"),
        health(
            "Rejected records",
            "sum by (reason) (rate(topowatch_rejected_total[$__rate_interval]))",
            "ops",
            "{{reason}}",
        ),
        health("Lag in records", f"topowatch_lag_records{{{STREAM}}}", "short"),
        health("Age of the last checkpoint", f"topowatch_checkpoint_age_seconds{{{STREAM}}}", "s"),
        health(
            "Share of a core", f"rate(topowatch_processing_seconds_total{{{STREAM}}}[$__rate_interval])", "percentunit"
        ),
        health("Memory", 'process_resident_memory_bytes{job="topowatch"}', "bytes", "{{instance}}"),
    ]


def laid_out(unplaced):
    """Fill rows from left to right."""
    x = y = 0
    for number, item in enumerate(unplaced, start=1):
        size = item["gridPos"]
        yield {"id": number, **item, "gridPos": {"x": x, "y": y, **size}}
        x += size["w"]
        if x == COLUMNS:
            x, y = 0, y + size["h"]


def variable(label, **settings):
    return {
        "name": label,
        "type": "query",
        "datasource": DATASOURCE,
        "query": f"label_values(topowatch_alarms_active, {label})",
        "refresh": 2,
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "current": {"text": "All", "value": "$__all"},
        **settings,
    }


def dashboard():
    return {
        "uid": "topowatch",
        "title": "topowatch",
        "schemaVersion": 39,
        "refresh": "10s",
        "time": {"from": "now-1h", "to": "now"},
        "graphTooltip": 1,
        "annotations": {"list": [alarm_annotations()]},
        "templating": {"list": [variable("stream", allValue=".*"), variable("detector")]},
        "panels": list(laid_out(panels())),
    }
