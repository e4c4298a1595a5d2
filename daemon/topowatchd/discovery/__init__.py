"""Works out a stream's settings from its data, for `init`."""
