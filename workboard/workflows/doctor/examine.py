"""`workboard doctor`: the checks in order, and which of them needs which."""

from collections.abc import Iterable
from dataclasses import dataclass

from workboard.board import location
from workboard.core.settings import Settings
from workboard.workflows.doctor import agents, board, repos
from workboard.workflows.doctor.findings import Finding, Severity, guarded, ok
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class CheckResult:
    """A finding as `doctor` prints it. `mend` is the command that fixes it."""

    check: str
    state: Severity
    message: str
    mend: str | None


def examine(settings: Settings) -> list[CheckResult]:
    report = _Results()
    if report.run("server", board.check_server(settings), "workboard init"):
        settings = settings._replace(url=location.board_url(settings))  # a server named by URL is never restarted
    with Session(settings) as session:
        edit = board.edit_roster(session)
        report.run("schema", board.check_schema(session), "workboard db upgrade", needs=["server"])
        roster_loads = report.run("roster", board.check_roster(session), edit)
        report.run("clones", repos.check_clones(session), edit, needs=["roster"])
        report.run("tmux", agents.check_tmux(session), "export WORKBOARD_TMUX_SOCKET=PATH", needs=["roster"])
        report.run("hooks", agents.check_hooks(session), edit, needs=["roster"])
        report.run("meters", agents.check_meters(session), edit, needs=["roster"])
        report.run("forge", repos.check_forges(session), edit, needs=["roster"])
        report.run("worktrees", repos.check_worktrees(session), "workboard cleanup", needs=["schema", "roster"])
        if roster_loads and "schema" in report.passed:
            report.add("roster", guarded(board.check_roster_synced(session), "workboard roster sync"))
    return [check for checks in report.checks.values() for check in checks]


class _Results:
    def __init__(self) -> None:
        self.checks: dict[str, list[CheckResult]] = {}
        self.passed: set[str] = set()

    def run(self, name: str, findings: Iterable[Finding], fix: str, *, needs: Iterable[str] = ()) -> bool:
        """Run a check, unless one that it needs has failed, and say whether it passed. `fix` is for any error in it."""
        if lacking := [part for part in needs if part not in self.passed]:
            self.add(name, [Finding(Severity.SKIPPED, f"it needs the {' and the '.join(lacking)}")])
            return False
        self.add(name, list(guarded(findings, fix)) or [ok("nothing to report")])
        if all(check.state is not Severity.FAILED for check in self.checks[name]):
            self.passed.add(name)
        return name in self.passed

    def add(self, name: str, findings: Iterable[Finding]) -> None:
        self.checks.setdefault(name, []).extend(CheckResult(name, *finding) for finding in findings)
