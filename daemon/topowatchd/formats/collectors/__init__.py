"""Turns the records of telemetry collectors into samples of a topology's nodes."""
