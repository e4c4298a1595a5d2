"""The one error that is the user's to fix."""


class InputError(Exception):
    """Bad usage, config or input. The message names the file, line and cause; commands exit with status 2."""
