"""The page's writes. Each parses a form, checks it against what was shown, and calls the command's own workflow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from workboard.board import leases
from workboard.core import answers
from workboard.core.dispatches import Waiver
from workboard.core.errors import InvalidError, RefusedError, WorkboardError
from workboard.core.leases import name_rows
from workboard.core.reviews import Decision
from workboard.core.rows import Draft, FullRow, Kind, Proof, State, is_id, member
from workboard.core.text import MAX_BRIEF
from workboard.web.browsers import Browser, browser_of, own_page, refusal
from workboard.web.rendering import http_status
from workboard.workflows.autopilot import control as autopilot
from workboard.workflows.dashboard import pairing
from workboard.workflows.fleet import restart
from workboard.workflows.review import merge, verdicts
from workboard.workflows.review.merge import MergeOutcome
from workboard.workflows.seats import control, permissions, tell
from workboard.workflows.waits import needs
from workboard.workflows.work import briefs, release, rows
from workboard.workflows.work.session import Session

_MAX_FIELD_BYTES = 12 * MAX_BRIEF  # a character is at most four bytes, and each is sent as three
_MAX_FIELDS = 20
_LOOK_AGAIN = "Go back, and read it as it is now."


@dataclass(frozen=True)
class Submitted:
    """A form's fields, and those of its address. One that was not sent is empty."""

    fields: Mapping[str, str]

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "").replace("\r\n", "\n")

    def optional(self, name: str) -> str | None:
        return self[name].strip() or None

    def number(self, name: str) -> int:
        if not is_id(self[name]):
            raise InvalidError("usage", f"the {name} must be a number")
        return int(self[name])


def _as_shown(session: Session, form: Submitted) -> FullRow:
    """Read the form's row, and refuse if it, or the need that the form was on, is no longer as it was shown."""
    row = rows.show(session, form.number("row")).row
    shown = form["shown"]
    if shown != Browser.stamp(row) and shown not in (
        Browser.stamp(need) for need in needs.read(session).listed if need.row == row.id
    ):
        now = row.state.replace("_", " ") + (f", held by {row.holder}" if row.holder else "")
        raise RefusedError("conflict", f"row {row.id} has changed since it was shown, and is {now}", _LOOK_AGAIN)
    return row


def _answer(session: Session, form: Submitted) -> str:
    question = _as_shown(session, form).id
    _, wakes = tell.answer(session, question, form["text"])
    return "; ".join([f"answered question {question}", *(wake.summary for wake in wakes)])


def _review(session: Session, form: Submitted) -> str:
    decision = member("verdict", form["verdict"], Decision)
    given = verdicts.review(session, form.number("row"), decision, form["commit"], form["text"])
    said = "approved" if decision is Decision.APPROVE else "asked for changes to"
    return f"{said} {name_rows(given.rows)} at {given.commit[:12]}"


def _merge(session: Session, form: Submitted) -> str:
    result = merge.merge_at(session, form.number("row"), form["commit"])
    why = "; ".join(obstacle.message for obstacle in result.obstacles)
    if not result.outcome.changed_something:
        raise RefusedError(result.obstacles[0].code, f"{name_rows(result.rows)} can't be merged: {why}")
    return f"merged {name_rows(result.rows)}" if result.outcome is MergeOutcome.MERGED else why


def _make_ready(session: Session, form: Submitted) -> str:
    return _move(session, form, State.READY, Proof(waiver=form.optional("waiver")))


def _finish(session: Session, form: Submitted) -> str:
    return _move(session, form, State.DONE, Proof(evidence=form.optional("text")))


def _cancel(session: Session, form: Submitted) -> str:
    return _move(session, form, State.CANCELLED, Proof(reason=form.optional("text")))


def _move(session: Session, form: Submitted, to: State, proof: Proof) -> str:
    row = _as_shown(session, form)
    # Only the row's own page says that a cancel ends the lease.
    if row.lease and to is State.CANCELLED and form["shown"] == Browser.stamp(row):
        release.force_release(session, to, [row.id], proof, fence=row.lease.fence)
    else:
        rows.move(session, row.id, to, proof, seen=row)
    return f"row {row.id} is {to}"


def _reprioritise(session: Session, form: Submitted) -> str:
    row, priority = _as_shown(session, form), form.number("priority")
    rows.edit(session, row.id, lambda draft: draft._replace(priority=priority), revision=row.revision)
    return f"row {row.id} has priority {priority}"


def _add(session: Session, form: Submitted) -> str:
    labels = tuple(filter(None, map(str.strip, form["labels"].split(","))))
    kind, repo, priority = member("kind", form["kind"], Kind), form.optional("repo"), form.number("priority")
    row = rows.add(
        session,
        Draft(form["title"], form["text"], kind, repo, priority, labels),
        ready=bool(form["ready"]),
        waiver=form.optional("waiver"),
        allow_duplicate=bool(form["duplicate"]),
    )
    return "; ".join([f"added row {row.id} to {row.state}: {row.title}", *briefs.warnings(session, row)])


def _permit(session: Session, form: Submitted) -> str:
    # With no id, the workflow would answer whichever request a terminal last showed.
    if not form["request"] or form["answer"] not in ("allow", "deny"):
        raise InvalidError("usage", "name the request, and allow or deny it")
    given = permissions.answer_permission(session, form["seat"], form["answer"] == "allow", form["request"])
    return f"{'allowed' if given.allowed else 'denied'} {given.seat}: {given.command}"


def _tell(session: Session, form: Submitted) -> str:
    return f"told {form['seat']}; {tell.tell(session, form['seat'], form['text']).wake.summary}"


def _restart(session: Session, form: Submitted) -> str:
    """`fleet restart` for a seat that holds work, and `seat relaunch` for one that holds none."""
    seat = session.roster.seat(form["seat"]).name
    held = [str(row) for lease in leases.live(session.board, seat) for row in lease.rows]
    shown = form["holds"].split()
    if not set(shown) <= set(held) or bool(shown) != bool(held):
        now = name_rows(tuple(map(int, held))) if held else "nothing"
        raise RefusedError("conflict", f"{seat} has moved on since it was shown, and holds {now}", _LOOK_AGAIN)
    if not held:
        if error := control.first_error(control.relaunch(session, [seat], Waiver())):
            raise error
        return f"restarted {seat}"
    results = restart.restart(session, seat if set(shown) == set(held) else shown[0], form["text"])
    if error := restart.first_error(results):
        raise error
    return f"restarted {seat}: {results[0].detail}"


def _pause(session: Session, form: Submitted) -> str:
    autopilot.set_paused(session, form.optional("repo"), paused=True)
    return f"the autopilot is paused for {form.optional('repo') or 'the board'}"


def _resume(session: Session, form: Submitted) -> str:
    autopilot.set_paused(session, form.optional("repo"), paused=False)
    return f"the autopilot is resumed for {form.optional('repo') or 'the board'}"


def _route(path: str, action: Callable[[Session, Submitted], str]) -> Route:
    """Serve an action, which returns what to tell the person. What they typed is kept if it fails."""

    def act(request: Request, fields: Mapping[str, str]) -> Response:
        browser = browser_of(request)
        try:
            with pairing.acting_as(browser.server, browser.pairing) as session:
                pairing.require_writer(session)
                browser.unseen.notice = action(session, Submitted({**fields, **request.path_params}))
        except Exception as raised:
            error: WorkboardError = answers.explained(raised)
            browser.unseen.drafts[request.url.path] = fields
            return refusal(request, error, http_status(error), fields)
        browser.unseen.drafts.pop(request.url.path, None)
        return RedirectResponse(own_page(fields.get("then") or fields.get("back")), 303)

    async def endpoint(request: Request) -> Response:
        form = await request.form(max_files=0, max_fields=_MAX_FIELDS, max_part_size=_MAX_FIELD_BYTES)
        return await run_in_threadpool(act, request, {name: str(value) for name, value in form.items()})

    return Route(path, endpoint, methods=["POST"])


ROUTES = [
    _route("/rows/add", _add),
    _route("/rows/{row}/answer", _answer),
    _route("/rows/{row}/review", _review),
    _route("/rows/{row}/merge", _merge),
    _route("/rows/{row}/ready", _make_ready),
    _route("/rows/{row}/done", _finish),
    _route("/rows/{row}/cancel", _cancel),
    _route("/rows/{row}/priority", _reprioritise),
    _route("/seats/{seat}/permission", _permit),
    _route("/seats/{seat}/tell", _tell),
    _route("/seats/{seat}/restart", _restart),
    _route("/autopilot/pause", _pause),
    _route("/autopilot/resume", _resume),
]
