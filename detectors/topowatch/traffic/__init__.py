"""Where traffic has moved on a network of routers, in raw units: what the shift and circuit detectors tell."""
