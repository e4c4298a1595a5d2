"""The life of an alarm, and the places that are muted."""
