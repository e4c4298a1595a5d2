"""Tests for a change in the graph behind a signal (Chepuri and Leus)."""
