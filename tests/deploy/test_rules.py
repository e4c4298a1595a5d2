import subprocess
import sys

import pytest
import yaml

from support.prometheus import DEPLOY
from support.requires import require

PROVISIONING = DEPLOY / "grafana/provisioning"


@pytest.mark.parametrize("command", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool(command):
    subprocess.run([require("promtool", "prometheus"), *command.split()], cwd=DEPLOY / "prometheus", check=True)


def test_generated_files_are_up_to_date():
    subprocess.run([sys.executable, DEPLOY.parent / "scripts/generate.py", "--check"], check=True)


def test_grafana_keeps_the_users_notification_policies():
    sections = {key for file in PROVISIONING.glob("alerting/*") for key in yaml.safe_load(file.read_text())}
    assert sections == {"apiVersion", "groups", "contactPoints"}


def test_grafana_has_no_dollar_sign_to_take_for_an_environment_variable():
    assert "$" not in (PROVISIONING / "alerting/topowatch-rules.yaml").read_text()


def test_a_prometheus_that_does_not_answer_pages_once_from_grafana_and_not_at_once():
    groups = yaml.safe_load((PROVISIONING / "alerting/topowatch-rules.yaml").read_text())["groups"]
    loud = [rule for group in groups for rule in group["rules"] if rule["execErrState"] != "KeepLast"]
    assert [(rule["title"], rule["execErrState"], rule["for"]) for rule in loud] == [
        ("TopowatchDown", "Alerting", "5m")
    ]
