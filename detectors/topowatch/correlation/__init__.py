"""How far pairs of nodes are from their usual correlation; shared by the path and subgraph detectors."""
