from collections.abc import Iterator
from typing import TYPE_CHECKING

from workboard.cli.frame import commands, session
from workboard.cli.output import Shown, Styled, reply, say
from workboard.core.errors import RefusedError
from workboard.core.text import one_line
from workboard.workflows.doctor.findings import Severity

if TYPE_CHECKING:
    from workboard.workflows.doctor.examine import CheckResult

app = commands()

_STYLES = {Severity.OK: "green", Severity.WARNING: "yellow", Severity.FAILED: "bold red", Severity.SKIPPED: "dim"}


@app.command()
def doctor() -> None:
    """Check everything that the fleet depends on, and say what mends it. Changes nothing; exits 1 on a failure."""
    from workboard.workflows.doctor.examine import examine  # it loads Alembic

    checks = examine(session().settings)
    say(*_lines(checks))
    if failed := dict.fromkeys(check.check for check in checks if check.state is Severity.FAILED):
        raise RefusedError("unhealthy", f"these checks failed: {', '.join(failed)}", checks=checks)
    reply({"checks": checks})


def _lines(checks: "list[CheckResult]") -> Iterator[Shown]:
    for check in checks:
        yield Styled(f"{check.state:<8} {check.check:<10} {one_line(check.message)}", _STYLES[check.state])
        if check.mend:
            yield f"{'':<19} mend: {check.mend}"
