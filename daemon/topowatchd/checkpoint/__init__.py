"""A stream's whole state with its offsets: one format, kept in a directory or in a compacted topic."""

from topowatchd.checkpoint.streams import save_warm_start

__all__ = ["save_warm_start"]
