"""The status page and the replay report. The words are made here; the page's own script draws maps and charts."""
