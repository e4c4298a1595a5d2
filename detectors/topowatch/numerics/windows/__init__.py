"""Sliding sums of node energies and pair products."""
