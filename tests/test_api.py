import inspect

import pytest

from tests.support.world import BRIEF, commit, git
from workboard.api import Draft, Filter, InvalidError, Kind, LeaseLostError, RefusedError, State, Workboard
from workboard.cli import frame


def test_the_api_carries_a_row_to_done_under_the_same_rules(world):
    with Workboard("a") as first, Workboard("b") as second:
        row = first.add(Draft("Accept empty files", BRIEF, Kind.RESEARCH))
        first.edit(row.id, lambda draft: draft._replace(priority=0))
        first.move(row.id, State.READY)
        first.note(row.id, "Mind the BOM.")
        assert [found.priority for found in second.ls(Filter(free=True)).rows] == [0]

        lease = first.extend(first.take())
        assert [resumed.fence for resumed in first.resume()] == [lease.fence]
        with pytest.raises(RefusedError, match="held by a"):
            second.take(row.id)
        first.release(lease, State.DONE, evidence="Seen.")
        with pytest.raises(LeaseLostError):
            first.extend(lease)
        assert second.show(row.id).state is State.DONE


def test_a_kind_or_state_may_be_a_string_and_a_wrong_one_is_bad_usage(world):
    with Workboard("a") as board:
        row = board.add(Draft("Accept empty files", BRIEF, "research"))
        assert board.move(row.id, "ready").state is State.READY
        lease = board.take(row.id)
        for call in (
            lambda: board.add(Draft("Reject long lines", BRIEF, "bug")),
            lambda: board.edit(row.id, lambda draft: draft._replace(kind="bug")),
            lambda: board.ls(Filter(kind="bug")),
            lambda: board.ls(Filter(states=["open"])),
            lambda: board.move(row.id, "open"),
            lambda: board.release(lease, "open"),
        ):
            with pytest.raises(InvalidError, match=r"is not a (kind|state)"):
                call()


SHELL_ONLY = {"json", "as", "body_file", "print_worktree", "refused_exit", "history"}
# Options that the API takes in another form: a field of a value, a list to edit, or a lease that says which it is.
IN_ANOTHER_FORM = {
    "ls": {"words", "state", "repo", "kind", "label", "free", "all", "limit", "parent"},
    "add": {*Draft._fields, "label", "path"},
    "edit": {*Draft._fields, "label", "path", "remove_label", "remove_after", "remove_path"},
    "move": {"state"},
    "take": {"next", "for", "no_worktree"},
    "extend": {"for", "fence", "unit"},
    "release": {"fence", "unit"},
}


@pytest.mark.parametrize("verb", ["ls", "show", "add", "edit", "note", "move", "take", "extend", "resume", "release"])
def test_a_method_has_every_option_of_its_command(verb):
    command = frame.root("work-task").get_command(None, verb)
    options = {option.opts[0].removeprefix("--").replace("-", "_") for option in command.params}
    parameters = inspect.signature(getattr(Workboard, verb)).parameters
    assert options - SHELL_ONLY - IN_ANOTHER_FORM.get(verb, set()) <= set(parameters)


@pytest.mark.slow
def test_code_goes_to_review_and_done_with_the_notices_and_options_of_the_commands(world):
    repository = world.repo()
    row = world.add(repo="api")
    with Workboard("a") as board:
        lease = board.take(row, offline=True)
        assert [notice.partition(":")[0] for notice in lease.notices] == ["nothing was fetched"]
        assert board.next_step(row) == world.ok("show", row)["next"] == board.why(row).next
        commit(lease.worktree)
        head = git(lease.worktree, "rev-parse", "HEAD")
        with pytest.raises(InvalidError, match="--open-pr goes with"):
            board.release(lease, State.IN_REVIEW, open_pr=True, commit=head)
        board.release(lease, State.IN_REVIEW, open_pr=True)
        assert board.show(row).head_commit == head
        repository.merge(lease.branch)
        assert board.move(row, State.DONE, commit=head).state is State.DONE


def test_a_brief_is_waived_and_a_lease_is_released_in_part_or_by_force(world):
    with Workboard("a") as first, Workboard("b") as second:
        added = first.add(Draft("Count the callers", kind=Kind.RESEARCH), ready=True, waive_brief="Agreed.")
        moved = first.move(world.add(ready=False, body="", kind="research"), State.READY, waive_brief="Agreed.")
        first.edit(moved.id, lambda draft: draft._replace(body="x"), waive_brief="Agreed again.")
        lease = first.take(added.id, moved.id, unit="parser")
        assert (lease.unit, first.ls(mine=True).total, second.ls(mine=True).total) == ("parser", 2, 0)
        assert first.release(lease, State.DONE, ids=[added.id], evidence="Two.").still_held == (moved.id,)
        (freed,) = second.release(second.show(moved.id).lease, force=True, reason="It is stuck.").rows
        assert (freed.state, freed.holder) == (State.READY, None)
