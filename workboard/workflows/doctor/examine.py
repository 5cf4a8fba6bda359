"""Run every check that changes nothing, in order."""

from collections.abc import Iterable

from workboard.board import location
from workboard.core.settings import Settings
from workboard.workflows.doctor.agents import check_hooks, check_memory, check_meters, check_tmux
from workboard.workflows.doctor.board import check_roster, check_roster_synced, check_schema, check_server
from workboard.workflows.doctor.findings import CheckResult, Diagnosis, Severity, edit_roster, guarded, ok
from workboard.workflows.doctor.repos import check_clones, check_forges, check_worktrees
from workboard.workflows.doctor.seats import check_seats, check_settings, check_trust
from workboard.workflows.work.session import Session


def examine(settings: Settings) -> list[CheckResult]:
    """Run the checks in order. One that needs a part which failed is skipped."""
    report = _Results()
    if report.run("server", check_server(settings), "workboard init"):
        settings = settings._replace(url=location.board_url(settings))  # a server named by URL is never restarted
    with Session(settings) as session:
        edit = edit_roster(session)
        report.run("schema", check_schema(session), "workboard db upgrade", needs=["server"])
        roster_loads = report.run("roster", check_roster(session), edit)
        report.run("clones", check_clones(session), edit, needs=["roster"])
        report.run("tmux", check_tmux(session), "export WORKBOARD_TMUX_SOCKET=PATH", needs=["roster"])
        report.run("hooks", check_hooks(session), edit, needs=["roster"])
        report.run("settings", check_settings(session), edit, needs=["roster"])
        report.run("trust", check_trust(session), edit, needs=["roster"])
        report.run("seats", check_seats(session), "workboard seat status", needs=["roster", "tmux"])
        report.run("meters", check_meters(session), edit, needs=["roster"])
        report.run("memory", check_memory(session), edit, needs=["roster"])
        report.run("forge", check_forges(session), edit, needs=["roster"])
        report.run("worktrees", check_worktrees(session), "workboard cleanup", needs=["schema", "roster"])
        if roster_loads and "schema" in report.passed:
            report.add("roster", guarded(check_roster_synced(session), "workboard roster sync"))
    return [check for checks in report.checks.values() for check in checks]


class _Results:
    def __init__(self) -> None:
        self.checks: dict[str, list[CheckResult]] = {}
        self.passed: set[str] = set()

    def run(self, name: str, findings: Iterable[Diagnosis], fix: str, *, needs: Iterable[str] = ()) -> bool:
        """Run a check, unless one that it needs has failed, and say whether it passed. `fix` is for any error in it."""
        if lacking := [part for part in needs if part not in self.passed]:
            self.add(name, [Diagnosis(Severity.SKIPPED, f"it needs the {' and the '.join(lacking)}")])
            return False
        self.add(name, list(guarded(findings, fix)) or [ok("nothing to report")])
        if all(check.state is not Severity.FAILED for check in self.checks[name]):
            self.passed.add(name)
        return name in self.passed

    def add(self, name: str, findings: Iterable[Diagnosis]) -> None:
        self.checks.setdefault(name, []).extend(CheckResult(name, *finding) for finding in findings)
