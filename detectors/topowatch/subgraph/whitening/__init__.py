"""A stream's graph filter, undone block by block."""
