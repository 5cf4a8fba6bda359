"""Showing a row with its usage up to date, even if its agent was killed before it could end its turn."""

from workboard.workflows.usage import marks
from workboard.workflows.work import rows
from workboard.workflows.work.rows import ShownRow
from workboard.workflows.work.session import Session

_SECONDS = 2


def show(session: Session, row: int) -> ShownRow:
    """Collect first from the row's seats and reviewers on this machine that have news. Its holder does not wait."""
    shown = rows.show(session, row)
    found, home = shown.row, session.settings.home
    if found.holder and found.holder == session.settings.seat:
        return shown
    seats = {attempt.seat for attempt in found.attempts} | ({found.holder} if found.holder else set())
    if found.attempts and found.notes:  # each verdict leaves a note, whose author may be any text of an import's
        seats |= marks.seats(home) & {note.author for note in found.notes if note.author != session.settings.seat}
    if not (behind := [seat for seat in seats if marks.has_news(home, seat)]):
        return shown
    from workboard.workflows.usage.collect import collect

    for seat in behind:
        collect(session, seat, seconds=_SECONDS)
    return rows.show(session, row)
