"""The status page's views of a finished replay, as one HTML file that needs nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from topowatchd.errors import InputError
from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.backtest import assess, records_of
from topowatchd.stream.view import StreamView
from topowatchd.web.page.render import report_page


def write_report(
    path: Path,
    stream: StreamView,
    *,
    source: str = "",
    notes: Sequence[str] = (),
    coarse_devices: Mapping[str, str] | None = None,
    records: Sequence[AlarmRecord] | None = None,
) -> None:
    """`source` names what was replayed; `notes` and `coarse_devices` are what its reader found.

    `records` are all that the stream gave, which may be more than its view keeps.
    """
    stream = replace(stream, coarse_devices={**stream.coarse_devices, **(coarse_devices or {})})
    backtest = assess(stream, records_of(stream) if records is None else records)
    try:
        # A file's name need not be valid Unicode.
        path.write_text(report_page(stream, backtest, source, notes), encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write the report to {path}: {error.strerror}") from None
