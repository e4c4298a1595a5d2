"""The search for the best path in a class of paths, shared by the path and shift detectors."""
