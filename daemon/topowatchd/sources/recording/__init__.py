"""Reads recordings: wide and long tables, as text or Parquet, Grafana's exports and Prometheus range queries."""

from topowatchd.sources.recording.options import TableOptions
from topowatchd.sources.recording.recording import Recording, open_recording

__all__ = ["Recording", "TableOptions", "open_recording"]
