"""The brief check that guards `ready`: the text's own faults, the rows it cites, and the roster's optional judge."""

import json

from workboard.board import rows
from workboard.board.dispatches import RowFacts
from workboard.core import brief, process, text
from workboard.core.errors import InvalidError, RefusedError, UnavailableError
from workboard.core.rows import Draft, FullRow, Row, State
from workboard.workflows.work.session import Session

Briefed = Draft | FullRow | RowFacts


def problems(session: Session, row: Briefed, *, judge: bool = True) -> list[str]:
    """List what makes the brief unusable to a seat that has seen nothing else. The judge is asked last."""
    found = brief.check(row.title, row.body, row.kind).problems
    repo = session.roster.repos.get(row.repo or "")
    if cited := brief.cited_rows(row.body, on_forge=repo is not None and repo.review.forge != "none"):
        found += [_no_such_row(row.body, missing) for missing in rows.missing(session.board, cited)]
    return found or (_judgement(session, row) if judge else [])


def require_usable(session: Session, row: Briefed, waiver: str | None) -> None:
    if waiver is not None:
        if not text.checked("waiver", waiver, text.MAX_NOTE).strip():
            raise InvalidError("needs_reason", "a waiver of the brief check needs a reason")
    elif found := problems(session, row):
        message = "the brief is not ready to hand out: " + "; ".join(problem.rstrip(".") for problem in found)
        raise RefusedError("brief", message, "Fix it, or add --waive-brief REASON.", problems=found)


def warnings(session: Session, row: Row) -> list[str]:
    """List what is doubtful about the brief of a row that was just made ready, or given a new brief."""
    if row.state is not State.READY:
        return []
    full = rows.show(session.board, row.id)
    return [] if full.brief_waiver else brief.check(full.title, full.body, full.kind).warnings


def _no_such_row(body: str, missing: int) -> str:
    advice = f': if that is no row, write "issue #{missing}" or "PR #{missing}"' if f"#{missing}" in body else ""
    return f"it cites row {missing}, which does not exist{advice}"


def _judgement(session: Session, row: Briefed) -> list[str]:
    policy = session.roster.briefs
    if not policy.command:
        return []
    question = json.dumps({"title": row.title, "kind": row.kind, "body": row.body})
    folder = session.roster.path.parent  # or a relative path would name a script in the seat's own worktree
    done = process.shell(policy.command, timeout=policy.timeout.total_seconds(), cwd=folder, stdin=question)
    if done.code not in (0, 1):
        message = f"the roster's brief command gave no verdict: {done.complaint}"
        raise UnavailableError("judge_failed", message, "Fix it, or add --waive-brief REASON.")
    return [] if done.ok else [text.one_line(done.stdout)[:2000] or done.complaint]
