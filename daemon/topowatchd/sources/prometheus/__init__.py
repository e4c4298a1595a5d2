"""Prometheus, or anything that speaks its HTTP API, as a source of samples."""
