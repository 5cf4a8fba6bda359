import shutil
import signal
import subprocess

import psutil

from tests.support.jobs import DETACH, SLEEP, is_gone, name_of, shell_tree, sleepers
from tests.support.world import wait_for
from workboard.adapters.host.tree import Tree, send
from workboard.core import state


def test_a_child_that_detached_is_found_by_someone_who_never_saw_its_parent():
    with shell_tree(DETACH) as (tree, root):
        root.wait()
        (sleeper,) = sleepers(Tree(tree.id))
        assert Tree(tree.id).end()
        assert is_gone(sleeper.pid)


def test_a_child_without_the_tag_stays_a_member_after_its_parent_has_gone():
    with shell_tree(f"env -i {SLEEP} & wait") as (tree, root):
        wait_for(lambda: sleepers(tree))
        root.kill()
        root.wait()
        assert len(sleepers(tree)) == 1


def test_parents_are_listed_before_their_children():
    with shell_tree(f"sh -c '{SLEEP}; true'; true") as (tree, root):
        wait_for(lambda: sleepers(tree))
        first, second, third = tree.processes()
        assert (first.pid, second.ppid(), third.ppid()) == (root.pid, first.pid, second.pid)


def test_what_ignores_the_request_to_end_is_killed_and_a_bystander_is_not():
    with subprocess.Popen(SLEEP.split()) as bystander, shell_tree(f"trap '' TERM; {SLEEP} & wait") as (tree, root):
        wait_for(lambda: sleepers(tree))
        ended = tree.end(grace=0.1)
        survived = bystander.poll() is None
        bystander.kill()
        assert (ended, survived, root.wait()) == (True, True, -signal.SIGKILL)


def test_a_frozen_process_gets_to_act_on_the_request_to_end():
    with shell_tree(f"trap 'exit 7' TERM; {SLEEP} & wait") as (tree, root):
        wait_for(lambda: sleepers(tree))
        send(tree.processes(), signal.SIGSTOP)
        assert tree.end(grace=60)
        assert root.wait() == 7


def test_only_the_boards_own_postgres_is_spared(tmp_path):
    boards, agents = state.cluster(tmp_path), tmp_path / "worktrees/api/1/data"
    for folder in (boards, agents):
        folder.mkdir(parents=True)
        (folder / "postgres").symlink_to(shutil.which("sleep"))
    script = f"cd {boards}; ./postgres 300 & cd {agents}; ./postgres 300 & wait"
    with shell_tree(script, tmp_path) as (tree, _):

        def servers():
            return {each.cwd(): each for each in Tree(tree.id).processes() if name_of(each) == "postgres"}

        wait_for(lambda: len(servers()) == 2)
        assert tree.end()
        assert list(servers()) == [str(boards)]


def test_an_orphan_whose_environment_is_hidden_is_found_by_its_session(monkeypatch):
    def as_on_macos(_):
        raise SystemError("proc_environ returned a result with an exception set")

    monkeypatch.setattr(psutil.Process, "environ", as_on_macos)
    monkeypatch.setattr("workboard.adapters.host.processes._has_proc", lambda: False)
    tree, script = Tree(), ["sh", "-c", f"{SLEEP} >/dev/null & echo $!"]
    with subprocess.Popen(script, stdout=subprocess.PIPE, start_new_session=True) as root:
        tree.adopt_session(root.pid)
        orphan = int(root.stdout.read())
    found = [process.pid for process in tree.processes()]
    assert (found, tree.end(), is_gone(orphan)) == ([orphan], True, True)
