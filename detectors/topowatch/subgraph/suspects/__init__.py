"""The tests against a named change to the graph: equations (5) and (8)."""
