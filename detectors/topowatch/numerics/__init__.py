"""Arrays, compiled kernels, sliding windows and tail laws. Nothing here knows of graphs or alarms."""
