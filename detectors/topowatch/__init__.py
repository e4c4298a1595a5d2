"""Graph-signal change detection: graphs and arrays in, alarms out."""
