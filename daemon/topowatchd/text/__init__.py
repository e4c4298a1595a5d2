"""Files, numbers, times and names as people write them."""
