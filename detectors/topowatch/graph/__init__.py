"""Nodes and links as arrays, and their lookup by name."""
