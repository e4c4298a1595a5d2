"""What the shift detector's loops agree on. They work on steps, which are ticks or means of a few ticks."""

WINDOWS = (2, 4)
"""In steps."""
LONG = WINDOWS[1]
COARSE = 4
"""The ticks in a step of the slower time scale."""
LESSON = 8
"""Steps that are learned at once."""
KNEE = 4.0
"""In standard deviations. Normal noise reaches it once in 30,000 values, so a history seldom goes beyond it."""

# Rows of the settings that a lesson leaves for the tests.
GAINS = 0
"""Four rows that turn an excursion into a score: by window, then rise and fall."""
FLOORS = 4
"""Two rows: the least score of a rise and of a fall, at a node that is nearly always flat."""
UNIT, SLACK, STRAIGHT = 6, 7, 8
"""The mean step; the same, but 0 for a node that is mostly flat; and the bend under which values are stuck."""
SETTINGS = 9
