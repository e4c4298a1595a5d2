"""Faults of cables and routers, read off each port's own rates: down, loss, errors and a changed split."""
