"""The manual's examples."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, *languages):
    """The fenced blocks of a page, which is named from `docs` or by its full path."""
    return re.findall(rf"```(?:{'|'.join(languages)})\n(.*?)```", (DOCS / page).read_text(), re.S)
