import subprocess
import sys

from support.prometheus import DEPLOY
from support.requires import require

UNIT = DEPLOY / "systemd/topowatch.service"


def analyze(*arguments):
    return subprocess.run([require("systemd-analyze", "systemd"), *arguments], capture_output=True, text=True)


def verify(directory, text):
    """systemd insists that the program exists, so the unit is pointed at this environment's."""
    (directory / UNIT.name).write_text(text.replace("/opt/topowatch", sys.prefix))
    return analyze("verify", "--recursive-errors=no", directory / UNIT.name)


def test_the_unit_verifies_where_a_misspelt_one_would_not(tmp_path):
    result = verify(tmp_path, UNIT.read_text())
    assert result.returncode == 0, result.stderr
    assert verify(tmp_path, UNIT.read_text().replace("WatchdogSec", "WatchdogSecs")).returncode != 0


def test_the_exposure_is_at_most_two():
    result = analyze("security", "--offline=true", "--threshold=20", UNIT)
    assert result.returncode == 0, result.stdout
