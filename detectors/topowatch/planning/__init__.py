"""Forecasts of how soon the path tests will see an incident."""
