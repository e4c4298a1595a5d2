"""The topowatch daemon and command line: all that touches the world."""
