"""The whole daemon on a simulated backbone, with a running account of what was planted and what was found."""
