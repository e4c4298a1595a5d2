"""The status page's views of a finished replay, as one HTML file that needs nothing else."""

from pathlib import Path

from topowatchd.errors import InputError
from topowatchd.stream.view import StreamView
from topowatchd.web.page.render import report_page


def write_report(path: Path, stream: StreamView) -> None:
    try:
        path.write_text(report_page(stream), encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write the report to {path}: {error.strerror}") from None
