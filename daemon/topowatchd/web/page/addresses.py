"""The page's own addresses. Each is only a query, so it works behind any path prefix."""

from urllib.parse import quote, urlencode


def address(stream: str, **query: str | int | None) -> str:
    given = {key: value for key, value in query.items() if value is not None}
    return "?" + urlencode({"stream": stream, **given}, quote_via=quote)
