from pathlib import Path

import pytest

from tests.support.world import git, run_in_process
from workboard.core.process import Finished
from workboard.workflows.demo import scripted_work


@pytest.fixture
def stand_in(world, monkeypatch):
    """Work on a row as a seat, with `work-task` in this process, and return the last thing said."""
    run = scripted_work.run

    def quick(argv, **options):
        if "work-task" not in argv:
            return run(argv, **options)
        return Finished(*run_in_process("work-task", argv[argv.index("work-task") + 1 :]))

    def work(seat, row, **acts):
        said = []
        with monkeypatch.context() as patch:
            for name, value in world.seat_env(seat).items():
                patch.setenv(name, value)
            scripted_work.work_on(str(row), said.append, **acts)
        return said[-1]

    monkeypatch.setattr(scripted_work, "run", quick)
    return work


@pytest.mark.slow
def test_a_labelled_row_is_sent_back_once_reworked_by_another_seat_and_approved(world, stand_in):
    repository = world.repo(keys="review_rows = true")
    row = world.add(repo="api", labels=("rework",))
    assert stand_in("a", row) == f"Released row {row} to in_review."
    assert stand_in("b", row + 1) == f"Asked for changes to row {row}."
    assert stand_in("c", row) == f"Released row {row} to in_review."
    assert stand_in("b", row + 2) == f"Approved row {row}."

    assert world.workboard("merge", row).code == 0
    assert len(git(repository.origin, "show", f"main:scripted-row-{row}.txt").splitlines()) == 2


def test_a_row_that_it_holds_is_carried_on_with_the_files_that_are_there(world, stand_in):
    repository = world.repo()
    row = world.add(repo="api")
    stand_in("a", row, hold=True)
    Path(world.ok("show", row)["row"]["lease"]["worktree"], "draft.txt").write_text("half done")

    assert stand_in("a", row) == f"Released row {row} to in_review."
    assert git(repository.origin, "show", f"{world.row(row)['head_commit']}:draft.txt") == "half done"
