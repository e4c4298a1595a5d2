"""Reads recordings: wide and long tables, Grafana's exports and Prometheus range queries."""

from topowatchd.inputs.tables.options import TableOptions
from topowatchd.inputs.tables.recording import Recording, open_recording

__all__ = ["Recording", "TableOptions", "open_recording"]
