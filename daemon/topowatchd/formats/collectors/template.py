"""Builds a name from a record's tags: `"{source|host}"`, `"{site}-{rack}"`."""

import re
from collections.abc import Callable, Mapping


def _host(address: str) -> str:
    match = re.fullmatch(r"\[(.+)\](?::\d+)?|([^:]+):\d+", address)
    return match[1] or match[2] if match else address


def _short(address: str) -> str:
    host = _host(address)
    return host if host.replace(".", "").isdecimal() else host.partition(".")[0]


_FILTERS: dict[str, Callable[[str], str]] = {"host": _host, "short": _short, "lower": str.lower}


class Template:
    """Text with tags in braces. A tag may be followed by filters."""

    def __init__(self, text: str) -> None:
        self.text = text
        pieces = re.split(r"\{([^{}]+)\}", text)
        self._literals = pieces[::2]
        self._fields = [[word.strip() for word in piece.split("|")] for piece in pieces[1::2]]
        if not self._fields or any(brace in literal for literal in self._literals for brace in "{}"):
            raise ValueError(f'{text!r} must name a tag in braces, such as "{{host}}"')
        if unknown := [name for _, *filters in self._fields for name in filters if name not in _FILTERS]:
            raise ValueError(f"unknown filter {unknown[0]!r}; choose from {', '.join(_FILTERS)}")

    @property
    def tags(self) -> list[str]:
        return [tag for tag, *_ in self._fields]

    def fill(self, tags: Mapping[str, object]) -> str:
        """Raises KeyError for a tag that is absent."""
        name = self._literals[0]
        for (tag, *filters), literal in zip(self._fields, self._literals[1:], strict=True):
            value = str(tags[tag])
            for filter_name in filters:
                value = _FILTERS[filter_name](value)
            name += value + literal
        return name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"Template({self.text!r})"
