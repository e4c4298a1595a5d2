"""The Grafana dashboard's queries, run by promtool on what the daemon exports."""

import json
import subprocess

import yaml

from support.prometheus import DEPLOY, get
from support.requires import require
from support.views import alarm_view, owned, service_view, stream_view

DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/topowatch.json").read_text())
PANELS = {panel["type"]: panel for panel in DASHBOARD["panels"]}


def selector(**labels):
    return "{" + ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels.items()) + "}"


def test_the_dashboard_shows_the_page_s_causes_and_summaries_and_draws_routers(daemon, troubled, tmp_path):
    others = [alarm_view(["a->b", "b->c", "c->d"], "on-links"), alarm_view(["x", "y"], "on-nodes")]
    daemon.view = service_view(owned(troubled), owned(stream_view("more", alarms=others)))
    scraped = [
        line.rsplit(" ", 1) for line in get(daemon.url + "metrics")[1].splitlines() if "topowatch_alarm_" in line
    ]
    told = [
        selector(kind=it.kind, at=", ".join(it.at), summary=it.summary)
        for it in (alarm.firing for alarm in (*troubled.open_alarms, *others))
    ]
    edges = [selector(source=a, target=b) for a, b in (("frankfurt", "zurich"), "ab", "bc", "cd", "xy")]
    expected = {
        f"max by (kind, at, summary) ({PANELS['table']['targets'][0]['expr']})": told,
        f"max by (kind, at, summary) ({DASHBOARD['annotations']['list'][0]['expr']})": told,
        f"max by (source, target) ({PANELS['nodeGraph']['targets'][0]['expr']})": edges,
    }
    test = {
        "interval": "1m",
        "input_series": [{"series": series, "values": value} for series, value in scraped if series[0] != "#"],
        "promql_expr_test": [
            {"expr": query.replace("$stream", ".*"), "exp_samples": [{"labels": it, "value": 1} for it in labels]}
            for query, labels in expected.items()
        ],
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"tests": [test]}))
    subprocess.run([require("promtool", "prometheus"), "test", "rules", tmp_path / "test.yml"], check=True)
