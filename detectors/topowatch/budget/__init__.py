"""From a false-alarm budget to the evidence at which each test fires."""
