"""The spans of time that the stages agree on. Imports no kernels."""

BLOCK = 8
"""Snapshots are forecast this many at a time, unless a scan needs errors at every tick."""
RECENT = 4 * BLOCK
"""The ticks of raw values that a frame keeps."""
WARM_UP = 600
"""The ticks with data by which the learned baseline, and all that builds on it, is ready."""
DAY = 86_400
WEEK = 7 * DAY
