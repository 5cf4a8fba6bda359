"""Reading what a seat's agents have written since the last time, and sending the totals to the board.

It runs at the end of a turn and of a run. For an agent that was killed before that, it also runs when the seat starts
its next conversation, with each round of readings, and before a command shows usage.
"""

import json
import math
import time
from contextlib import suppress
from itertools import groupby

from workboard.board import usage as board_usage
from workboard.core import state
from workboard.core.decoding import convert
from workboard.core.errors import WorkboardError
from workboard.core.files import locked, write_whole
from workboard.workflows.usage import conversation as conversations
from workboard.workflows.usage import marks
from workboard.workflows.usage.conversation import Conversation
from workboard.workflows.usage.marks import Mark
from workboard.workflows.work.session import Session

KEPT_FOR = 90 * 24 * 3600  # a conversation's record, after its last change
_FOLLOWED = 32  # conversations a seat, for what is written with no mark after it
_LOCK_WAIT = 5
_BEFORE_FIRST_MARK = 3600  # seconds in which a lease may have ended, if the first mark is the end of its turn


def collect(session: Session, seat: str, *, seconds: float = math.inf) -> bool:
    """Bring the board up to date with a seat of this machine, reading for `seconds` at most. Says whether it could.

    It fails nothing: what a busy lock, a full disk or the board keeps from this collection is left for the next.
    """
    home = session.settings.home
    with suppress(WorkboardError, OSError):
        if not marks.has_news(home, seat):
            return True
        with locked(state.usage_lock(home, seat), wait=min(seconds, _LOCK_WAIT)):
            return _collect(session, seat, time.monotonic() + seconds)
    return False


def _collect(session: Session, seat: str, deadline: float) -> bool:
    home = session.settings.home
    followed = _fold_marks(session, seat)
    is_whole = True
    for name in list(marks.grown(home, seat)):
        if not (conversation := conversations.load(home, seat, name)):
            del followed[name]
            continue
        sizes = {path: marks.size_of(path) for path in conversation.sources}
        is_read = conversation.read(home, deadline)
        # After reading, so that no line is newer than what is known of the leases.
        span = time.time() - conversation.marks[0].at + _BEFORE_FIRST_MARK
        leases = board_usage.recent_leases(session.board, seat, span)
        conversation.note_leases(leases, time.time())
        conversations.save(home, seat, conversation)
        if used := conversation.usage():
            board_usage.record(session.board, seat, name, used)
        sizes = {path: sizes.get(path, source.offset) for path, source in conversation.sources.items()}
        followed[name] = sizes if is_read else None
        is_whole &= is_read
    old = list(followed)[:-_FOLLOWED]
    kept = {name: sizes for name, sizes in followed.items() if sizes is None or name not in old}
    write_whole(state.usage_followed(home, seat), json.dumps(kept))
    return is_whole


def _fold_marks(session: Session, seat: str) -> dict[str, object]:
    """Move the new marks into their conversations, and return those that are followed, the latest last."""
    home = session.settings.home
    followed, paths, new = marks.followed(home, seat), marks.uncollected(home, seat), []
    for path in paths:
        with suppress(ValueError):  # torn by a crash
            new.append(convert(json.loads(path.read_bytes()), Mark))
    for name, its_marks in groupby(new, conversations.name_of):
        if name not in followed:
            _forget_old(session, seat)
        conversation = conversations.load(home, seat, name) or Conversation(name)
        for mark in its_marks:
            conversation.add(mark)
        conversations.save(home, seat, conversation)
        followed.pop(name, None)
        followed[name] = None
    if new:
        write_whole(state.usage_followed(home, seat), json.dumps(followed))
    for path in paths:
        path.unlink()
    return followed


def _forget_old(session: Session, seat: str) -> None:
    home = session.settings.home
    for folder in (state.usage_conversation(home, seat, "any").parent, state.usage_run_totals(home, "any").parent):
        for path in folder.glob("*.json"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - KEPT_FOR:
                    path.unlink()
