"""Tests for a rise or fall in level: the path paper's scan, for a change of mean."""
