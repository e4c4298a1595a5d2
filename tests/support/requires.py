"""Skip a test whose program is missing, saying what to install. In CI, fail instead."""

import os
import shutil

import pytest


def require(program, package):
    """Return the path of `program`, which comes in the Debian package `package`."""
    path = shutil.which(program)
    if path is None:
        message = f"{program} is missing: apt-get install {package}"
        if os.environ.get("CI") == "true":
            pytest.fail(message)
        pytest.skip(message)
    return path


def require_kafka():
    require("java", "default-jre-headless")
    require("mvn", "maven")
