"""Every failure that workboard reports on purpose, with the exit code that scripts rely on."""

BUG_EXIT = 70

_LONGEST_LINE = 4_000


class WorkboardError(Exception):
    """The root error: a stable `code`, what happened, and what to do next. `details` join the JSON answer."""

    exit_code = BUG_EXIT
    prefix = "error"

    def __init__(self, code: str, message: str, hint: str = "", **details: object) -> None:
        message = "\n".join(map(_shortened, message.split("\n")))
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = _shortened(hint)
        self.details = details

    @property
    def with_hint(self) -> str:
        """The message and then the hint, as one text for a reader."""
        return f"{self.message.removesuffix('.')}. {self.hint}" if self.hint else self.message


class RefusedError(WorkboardError):
    """A sibling, a rule or a gate said no. Nothing changed."""

    exit_code = 1
    prefix = "refused"


class InvalidError(WorkboardError):
    """Bad usage, input or configuration, an unknown row or seat included."""

    exit_code = 2


class LeaseLostError(WorkboardError):
    """The lease expired or was taken over, or the fence is stale."""

    exit_code = 4
    prefix = "lease lost"


class UnavailableError(WorkboardError):
    """Postgres, a git remote, a forge or a host can't be reached."""

    exit_code = 69
    prefix = "unavailable"


class UnconfirmedError(WorkboardError):
    """The action may or may not have happened."""

    exit_code = 75
    prefix = "unconfirmed"


class TimedOutError(WorkboardError):
    """A watch ran out of time."""

    exit_code = 124
    prefix = "timed out"


def _shortened(line: str) -> str:
    """Cut the middle out of a long line. A message may quote a whole file that was passed in place of a name."""
    return line if len(line) <= _LONGEST_LINE else f"{line[:500]} … {line[-500:]}"
