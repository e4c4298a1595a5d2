"""The sizes that the subgraph tests are built for."""

SUBGRAPH_BLOCK = 32
"""Ticks that are whitened at once: one bit for each in a 32-bit word."""
DENSE_UP_TO = 600
"""Nodes. Larger graphs get no dense matrix, and their spectrum is estimated."""
MOST_TAPS = 8
MOST_SUSPECTS = 256
MOST_CHOSEN = 100
"""Sensors that can be searched for."""
