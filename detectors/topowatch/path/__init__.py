"""Tests for a path of correlations (Arias-Castro, Lugosi and Verzelen)."""
