"""A monitor's state as named arrays: saving, strict restoring, and migrations."""
