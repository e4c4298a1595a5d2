"""Reads what operators have: topology files, recordings and collectors' records."""
