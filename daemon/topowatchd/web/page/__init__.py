"""The status page and the replay report: HTML and SVG made here, with nothing fetched from elsewhere."""
