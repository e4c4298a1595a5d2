"""Puts faults into a stream's own history, one at a time, to see which it would have diagnosed."""
