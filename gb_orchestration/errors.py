"""Errors that are shown to the user as one message, with the exit status that each one means."""


class GbError(Exception):
    """Bad input or set-up. The message names the cause and the mend."""

    exit_status = 2


class Incomplete(GbError):
    """The work stopped early. What was done is stored, and the same command finishes it."""

    exit_status = 3
