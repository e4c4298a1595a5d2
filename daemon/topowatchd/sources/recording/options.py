"""What the user can say about a recording where the file leaves doubt."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal

from topowatchd.formats.collectors.template import Template


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    timezone: tzinfo | None = None
    """Of times that name none. UTC if not given."""
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    kind: Literal["counter", "gauge"] | None = None
    node: Template | None = None
    """Builds a node's name from a series' labels."""
    value: str | None = None
    """The column that holds the values, in a long table."""
