"""Skip a test whose program is missing, saying what to install. In CI, fail instead."""

import os
import shutil
import sys
from pathlib import Path

import pytest


def require(program, package="", how=""):
    """Return the path of `program`, which comes in the Debian package `package`, or else by `how`."""
    path = shutil.which(program) or shutil.which(program, path=Path(sys.executable).parent)
    if path is None:
        message = f"{program} is missing: {how or 'apt-get install ' + package}"
        if os.environ.get("CI") == "true":
            pytest.fail(message)
        pytest.skip(message)
    return path


def require_kafka():
    require("java", "default-jre-headless")
    require("mvn", "maven")
