"""From records and samples, in any order and from any source, to one row of values for each tick."""
