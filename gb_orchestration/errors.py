"""Errors that are shown to the user as one message, with the exit status that each one means."""

from collections.abc import Sequence


class GbError(Exception):
    """Bad input or set-up. The message names the cause and the mend."""

    exit_status = 2


class Incomplete(GbError):
    """The work stopped early. What was done is stored, and the same command finishes it."""

    exit_status = 3


def raise_together(errors: Sequence[GbError]) -> None:
    """Raise the errors as one, if there are any. It is `Incomplete` only if they all are."""
    if errors:
        kind = Incomplete if all(isinstance(error, Incomplete) for error in errors) else GbError
        raise kind("\n".join(dict.fromkeys(map(str, errors))))
