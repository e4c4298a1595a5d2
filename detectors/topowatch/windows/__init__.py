"""Sliding windows of node energies and pair correlations, shared by the detectors."""
