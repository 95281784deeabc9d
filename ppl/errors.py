"""The error that the command line reports as bad input."""


class InputError(ValueError):
    """Something a user supplied is wrong. The message names the cause, and the file and line if any."""
