"""The brief check that guards `ready`: the text's own faults, the rows it cites, and the roster's optional judge."""

import json

from workboard.board import rows
from workboard.core import brief, process, text
from workboard.core.errors import InvalidError, RefusedError, UnavailableError
from workboard.core.rows import Kind
from workboard.workflows.work.session import Session


def problems(session: Session, title: str, body: str, kind: Kind, *, judge: bool = True) -> list[str]:
    """What makes the brief unusable to a seat that has seen nothing else. The judge is asked only if all else holds."""
    found = list(brief.problems(title, body, kind))
    if cited := brief.cited_rows(body):
        found += [f"it cites row {row}, which does not exist" for row in rows.missing(session.board, cited)]
    return found or (_judgement(session, title, body, kind) if judge else [])


def require_usable(session: Session, title: str, body: str, kind: Kind, waiver: str | None) -> None:
    if waiver is not None:
        if not text.checked("waiver", waiver, text.MAX_NOTE).strip():
            raise InvalidError("needs_reason", "a waiver of the brief check needs a reason")
    elif found := problems(session, title, body, kind):
        message = "the brief is not ready to hand out: " + "; ".join(problem.rstrip(".") for problem in found)
        raise RefusedError("brief", message, "Mend it, or add --waive-brief REASON.", problems=found)


def _judgement(session: Session, title: str, body: str, kind: Kind) -> list[str]:
    policy = session.roster.briefs
    if not policy.command:
        return []
    question = json.dumps({"title": title, "kind": kind, "body": body})
    done = process.run(["sh", "-c", policy.command], timeout=policy.timeout.total_seconds(), stdin=question)
    if done.code not in (0, 1):
        message = f"the roster's brief command gave no verdict: {done.complaint}"
        raise UnavailableError("judge_failed", message, "Mend it, or add --waive-brief REASON.")
    return [] if done.ok else [text.one_line(done.stdout)[:2000] or done.complaint]
