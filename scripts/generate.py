"""Write the files that follow from another: Grafana's rules and dashboard, and two tables in the docs."""

import json
import re
import sys
from pathlib import Path

import yaml
from dashboard import DATASOURCE, dashboard

from topowatchd.web.metrics import METRICS

ROOT = Path(__file__).parents[1]
COMPARISONS = {">": "gt", "<": "lt"}
START, END = "<!-- Written by `make generate`. -->", "<!-- End of what `make generate` writes. -->"


def grafana_rule(rule):
    query, comparison, limit = rule["expr"].rsplit(maxsplit=2)
    condition = {"evaluator": {"type": COMPARISONS[comparison], "params": [float(limit)]}}
    return {
        "uid": re.sub(r"(?<=[a-z])(?=[A-Z])", "-", rule["alert"]).lower(),
        "title": rule["alert"],
        "condition": "B",
        "for": rule.get("for", "0s"),
        # No series means no alarm; a daemon that has gone is TopowatchDown's to report.
        "noDataState": "OK",
        # If Prometheus does not answer, one rule says so, after its usual wait. `Error` would page at once, from each.
        "execErrState": "Alerting" if rule["alert"] == "TopowatchDown" else "KeepLast",
        "labels": dict(rule["labels"]),
        "annotations": rule["annotations"],
        "data": [
            {
                "refId": "A",
                "datasourceUid": DATASOURCE["uid"],
                "relativeTimeRange": {"from": 600, "to": 0},
                "model": {"refId": "A", "expr": query, "instant": True, "range": False},
            },
            {
                "refId": "B",
                "datasourceUid": "__expr__",
                "relativeTimeRange": {"from": 0, "to": 0},
                "model": {"refId": "B", "type": "threshold", "expression": "A", "conditions": [condition]},
            },
        ],
    }


def grafana_rules(groups):
    converted = [
        {
            "orgId": 1,
            "name": group["name"],
            "folder": "topowatch",
            "interval": "20s",
            "rules": [grafana_rule(rule) for rule in group["rules"]],
        }
        for group in groups
    ]
    header = "# Written by `make generate` from deploy/prometheus/alerts.yml.\n"
    return header + yaml.safe_dump({"apiVersion": 1, "groups": converted}, sort_keys=False, width=120)


def runbook_rows(groups):
    yield "Alert", "Severity", "After", "What to do"
    for rule in (rule for group in groups for rule in group["rules"]):
        yield (
            f"`{rule['alert']}`",
            rule["labels"].get("severity", "the alarm's"),
            rule.get("for", "at once"),
            rule["annotations"]["runbook"],
        )


def metric_rows():
    yield "Metric", "Labels", "Meaning"
    for metric in METRICS:
        yield f"`{metric.name}`", ", ".join(f"`{label}`" for label in metric.labels), metric.meaning


def with_table(page, rows):
    header, *body = rows
    table = "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])
    before, rest = (ROOT / page).read_text(encoding="utf-8").split(START)
    return f"{before}{START}\n\n{table}\n\n{END}{rest.split(END)[1]}"


def generated_files():
    groups = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_bytes())["groups"]
    return {
        "deploy/grafana/provisioning/alerting/topowatch-rules.yaml": grafana_rules(groups),
        "deploy/grafana/dashboards/topowatch.json": json.dumps(dashboard(), indent=2) + "\n",
        "docs/operate/alerting.md": with_table("docs/operate/alerting.md", runbook_rows(groups)),
        "docs/reference/outputs.md": with_table("docs/reference/outputs.md", metric_rows()),
    }


if __name__ == "__main__":
    for name, text in generated_files().items():
        if "--check" not in sys.argv:
            (ROOT / name).write_text(text, encoding="utf-8")
        elif (ROOT / name).read_text(encoding="utf-8") != text:
            sys.exit(f"{name} is out of date; run `make generate`")
