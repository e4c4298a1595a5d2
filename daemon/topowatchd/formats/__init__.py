"""What the bytes of a record say: a whole snapshot, or a collector's samples."""
