"""What the scripted stand-in does with a row, by the commands that a real agent would run.

Every line that names a row is met alike, so a wake, a reminder, a restart and rework all carry on from the worktree.
"""

import json
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workboard.core.errors import RefusedError, WorkboardError
from workboard.core.process import run
from workboard.core.rows import Kind
from workboard.core.settings import Settings
from workboard.workflows.seats.launches import count_launches

REWORK_LABEL = "rework"  # a stand-in that reviews such a row asks for changes, once

_COMMENT = "The scripted stand-in asks for one more line."
_TIMEOUT = 900  # a take includes the repository's set-up command
_NICE_STEP = 1.25  # by how much one step of `nice` divides a process's share of the processor


def work_on(row: str, say: Callable[[str], None], *, give_up: bool = False, hold: bool = False) -> None:
    """Take a row, do it, and say how it ended."""
    try:
        lease = _work_task("take", row)["lease"]
    except WorkboardError as error:
        say(f"Row {row} is not mine: {error.message}")
        return
    say(f"Took row {row}.")
    if hold:
        return
    try:
        say(_release(row, "ready", "--reason", "the stand-in was told to fail") if give_up else _finish(row, lease))
    except (WorkboardError, OSError) as error:
        say(f"Row {row} failed: {error}")
        try:
            _release(row, "ready", "--reason", str(error))
        except WorkboardError as second:
            say(f"Can't give row {row} back: {second.message}")


def _finish(row: str, lease: dict[str, Any]) -> str:
    seat = lease["seat"]
    if lease["worktree"]:
        worktree, shown = Path(lease["worktree"]), _work_task("show", row)["row"]
        if Kind(shown["kind"]).changes_code:
            _commit(row, worktree, seat, lease["fence"])
            return _release(row, "in_review", "--open-pr")
        if shown["kind"] == Kind.REVIEW and shown["change"]:
            return _review(str(shown["change"]["rows"][0]), _git(worktree, seat, "rev-parse", "HEAD"))
    evidence = f"Closed by the scripted stand-in in seat {seat}; no model read the row."
    return _release(row, "done", "--evidence", evidence)


def _commit(row: str, worktree: Path, seat: str, fence: int) -> None:
    """Add a line to the row's own file, and commit it with whatever an earlier holder left."""
    name = f"scripted-row-{row}.txt"
    with (worktree / name).open("a") as file:
        file.write(f"Row {row}, lease {fence}: written by the scripted stand-in in seat {seat}.\n")
    _git(worktree, seat, "add", "--all")
    _git(worktree, seat, "add", "--force", name)
    _git(worktree, seat, "-c", "commit.gpgsign=false", "commit", "-m", f"Stand in for the work on row {row}")


def _review(row: str, commit: str) -> str:
    """Give a verdict on the row under review, which also closes the review row."""
    shown = _work_task("show", row)["row"]
    if REWORK_LABEL in shown["labels"] and not any(_COMMENT in note["text"] for note in shown["notes"]):
        _work_task("review", row, "--commit", commit, "--verdict", "changes", "--comment", _COMMENT)
        return f"Asked for changes to row {row}."
    _work_task("review", row, "--commit", commit, "--verdict", "approve", "--comment", "No model read this change.")
    return f"Approved row {row}."


def _release(row: str, state: str, *options: str) -> str:
    _work_task("release", row, "--to", state, *options)
    return f"Released row {row} to {state}."


def _nice() -> list[str]:
    """Give all the stand-ins one process's share: thirty don't starve the dispatcher, and three aren't starved.

    It has no effect where Linux shares the processor out by session (autogroup), since each pane is one.
    """
    seats = max(count_launches(Settings.from_env().home), 1)
    return ["nice", "-n", str(round(math.log(seats, _NICE_STEP)))]


def _work_task(*words: str) -> dict[str, Any]:
    done = run([*_nice(), "work-task", *words, "--json"], timeout=_TIMEOUT)
    try:
        answer: dict[str, Any] = json.loads(done.stdout)
    except ValueError:
        raise RefusedError("work_task", f"work-task {words[0]}: {done.complaint}") from None
    if not done.ok:
        raise RefusedError(answer["code"], answer["message"])
    return answer


def _git(worktree: Path, seat: str, *words: str) -> str:
    who = {"NAME": seat, "EMAIL": f"{seat}@scripted.invalid"}
    identity = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
    done = run([*_nice(), "git", *words], cwd=worktree, env={**os.environ, **identity}, timeout=_TIMEOUT)
    if not done.ok:
        raise RefusedError("git", f"git: {done.complaint}")
    return done.stdout.strip()
