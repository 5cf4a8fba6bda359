"""Worktrees of repositories that have hooks, filters and tools of their own, beside what plain git makes."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.forges import site
from tests.support.forges.github import TOKEN
from tests.support.world import commit, git
from workboard.adapters.git.command import try_git

# What a hook can see. The commit is the same in both worktrees, and the folder is not.
WITNESS = """\
{{ echo "$0 $*"; test "$(pwd -P)" = "$(git rev-parse --show-toplevel)" && echo at the top; ls
env | grep -E '^(GIT_|LC_|LANG|PATH=)' | sort; git -C {other} rev-parse --absolute-git-dir
}} >>"$(git rev-parse --absolute-git-dir)/seen"
"""
GEMINI_BLANKS = ("credential.helper", "core.fsmonitor", "core.hooksPath", "core.sshCommand", "core.editor")


def take(world, row=None, seat="a"):
    return Path(world.ok("take", row or world.add(repo="api"), seat=seat)["lease"]["worktree"])


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def publish(clone):
    git(clone, "add", "-A")
    git(clone, "commit", "-qm", "Set the repository up")
    git(clone, "push", "-q", "origin", "HEAD:main")


def appearance(worktree):
    files = {str(path.relative_to(worktree)): path.is_file() and path.read_bytes() for path in worktree.rglob("*")}
    del files[".git"]
    asked = (("status", "--porcelain"), ("ls-files", "-vs"), ("config", "--list"), ("submodule", "status"))
    seen = Path(git(worktree, "rev-parse", "--absolute-git-dir"), "seen").read_text()
    return files, [git(worktree, *question) for question in asked], seen.splitlines()


def override(monkeypatch, *settings):
    monkeypatch.setenv("GIT_CONFIG_COUNT", str(len(settings)))
    for at, (key, value) in enumerate(settings):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{at}", key)
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{at}", value)


@pytest.mark.parametrize("hooks", [".git/hooks", ".husky/_"])
def test_a_worktree_is_what_git_worktree_add_makes(world, tmp_path, monkeypatch, hooks):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    repository = world.repo()
    clone = repository.clone
    git(clone, "config", "filter.count.smudge", "wc -m")  # counts bytes, if it loses the user's locale
    git(clone, "config", "filter.count.clean", "cat >/dev/null; printf é")
    files = {".gitattributes": "*.n filter=count", ".gitignore": ".husky/_", "in/a.n": "é", "out/b": "b"}
    for name, text in files.items():
        script(clone / name, text)
    git(clone, "-c", "protocol.file.allow=always", "submodule", "add", "-q", repository.origin, "in/lib")
    publish(clone)
    git(clone, "sparse-checkout", "set", "in")
    git(clone, "config", "--worktree", "user.signingKey", "of-this-checkout")
    if hooks == ".husky/_":  # ignored, so only the clone has it
        git(clone, "config", "core.hooksPath", hooks)
    script(clone / hooks / "post-checkout", WITNESS.format(other=repository.elsewhere))

    ours, plain = take(world), tmp_path / "plain"
    assert take(world, world.sql("select row_id from workboard.ledger")[0]["row_id"]) == ours  # runs no hook again
    git(clone, "worktree", "add", "-q", "--no-track", "-b", "plain", plain, "origin/main")
    assert appearance(ours) == appearance(plain)
    assert ((ours / "in/a.n").read_text().strip(), (ours / "out").exists()) == ("1", False)
    assert f"{'0' * 40} {git(ours, 'rev-parse', 'HEAD')} 1" in appearance(ours)[2][0]


def test_a_post_checkout_hook_that_fails_is_named_and_frees_the_row(world):
    script(world.repo().clone / ".git/hooks/post-checkout", "echo no such tool; exit 3")
    refusal = world.fails(69, "take", world.add(repo="api"), seat="a")
    assert "post-checkout hook of api failed: no such tool" in refusal["message"]
    assert not world.sql("select from workboard.leases") + list(world.home.glob("worktrees/*/*"))


def git_crypt(clone):
    subprocess.run([tools.debian("git-crypt", "git-crypt"), "init"], cwd=clone, check=True, capture_output=True)
    return "git-crypt"


def git_lfs(clone):
    tools.debian("git-lfs", "git-lfs")
    git(clone, "lfs", "install", "--local")
    return "lfs"


@pytest.mark.slow
@pytest.mark.parametrize("install", [git_crypt, git_lfs])
def test_filtered_files_are_readable_from_take_to_deploy_and_never_stored_plain(world, plain_project, install):
    project, clone = plain_project, world.session().roster.repo("api").path
    site.commit(clone, {".gitattributes": f"*.dat filter={install(clone)} -text\n"})
    site.commit(clone, {"a.dat": "first words\n"})
    git(clone, "push", "-q", "origin", "HEAD:main")
    readable = "grep -q 'second words' a.dat && grep -q 'third words' b.dat"
    project.configure(gates=[{"run": readable}], deploy=readable)

    row = world.add(repo="api")
    first = project.take(row, seat="claude-2")
    assert (first / "a.dat").read_text() == "first words\n"
    (first / "a.dat").write_text("second words\n")
    (first / "b.dat").write_text("third words\n")
    world.pass_time(3 * 3600)
    second = project.take(row)
    assert [(second / name).read_text() for name in ("a.dat", "b.dat")] == ["second words\n", "third words\n"]
    git(second, "add", "-A")
    git(second, "commit", "-qm", "Finish")
    project.release()
    project.review(row)
    project.site.push("main", {"other.txt": "The base moves on.\n"})
    project.operate("merge", row)
    assert project.operate("deploy")["deploy"]["outcome"] == "deployed"

    stored = subprocess.check_output(["git", "-C", clone, "cat-file", "--batch", "--batch-all-objects"])
    assert b" words" not in stored
    assert project.operate("cleanup")["kept"] == []
    assert git(clone, "status", "--porcelain") == ""  # its key has outlived the worktrees


@pytest.mark.slow
def test_the_checkouts_of_gates_and_deploys_get_the_hook_too(world, plain_project):
    script(world.session().roster.repo("api").path / ".git/hooks/post-checkout", 'test "$3" = 1 && touch generated')
    plain_project.configure(gates=[{"run": "test -e generated"}], deploy="test -e generated")
    plain_project.operate("merge", plain_project.approved())
    assert plain_project.operate("deploy")["deploy"]["outcome"] == "deployed"


def test_copy_keeps_links_as_pnpm_lays_them_out(world, tmp_path):
    repository = world.repo(keys='copy = [".env", "current", "node_modules", "packages/*/node_modules"]')
    repository.advance("packages/ui/index.js", "tracked\n")
    clone, store = repository.clone, "node_modules/.pnpm/left-pad@1.3.0/node_modules/left-pad"
    script(clone / store / "cli.js", "pad\n")
    script(clone / ".env.local", "KEY=1\n")
    script(clone.parent / "sibling/index.js", "outside\n")
    (clone / "node_modules/empty").mkdir()
    kept = {
        "node_modules/left-pad": store.removeprefix("node_modules/"),
        "node_modules/.bin/pad": "../left-pad/cli.js",
        "node_modules/ui": "../packages/ui",
        "node_modules/loop": ".",
        "node_modules/optional": ".pnpm/absent",
        "packages/ui/node_modules/left-pad": f"../../../{store}",
        "current": "packages/ui",
    }
    moved = {"node_modules/sibling": "../../sibling", "node_modules/absolute": clone / "packages", ".env": ".env.local"}
    for name, target in (kept | moved).items():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).symlink_to(target)

    worktree = take(world)
    assert {name: str((worktree / name).readlink()) for name in kept} == kept
    read = ("node_modules/.bin/pad", "node_modules/ui/index.js", "node_modules/sibling/index.js", ".env")
    assert [(worktree / name).read_text() for name in read] == ["pad\n", "tracked\n", "outside\n", "KEY=1\n"]
    assert (worktree / "node_modules/absolute").resolve() == (worktree / "packages").resolve()  # not the clone's
    assert (os.access(worktree / read[0], os.X_OK), (worktree / "node_modules/empty").is_dir()) == (True, True)


def test_our_git_calls_use_the_settings_that_gemini_cli_blanks(world, tmp_path, monkeypatch):
    repository = world.repo(keys='setup = "git config core.sshCommand >ssh.log"')
    clone, pushed = repository.clone, tmp_path / "pushed"
    ssh = script(tmp_path / "my-ssh", 'for last; do :; done; exec sh -c "$last"')  # runs it here, and connects nowhere
    git(clone, "remote", "set-url", "origin", f"nowhere.invalid:{repository.origin}")
    git(clone, "config", "core.sshCommand", ssh)
    git(clone, "config", "credential.helper", "!printf 'username=me\\npassword=mine\\n' #")
    script(clone / ".git/hooks/pre-push", f"touch {pushed}")
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    override(monkeypatch, ("user.name", "Kept"), *((key, "") for key in GEMINI_BLANKS))

    worktree = take(world)
    assert (worktree / "ssh.log").read_text() == f"{ssh}\n"
    commit(worktree)
    world.ok("release", "--to", "in_review", "--open-pr", seat="a")
    assert pushed.exists()
    assert "password=mine" in try_git(clone, "credential", "fill", stdin="url=https://nowhere.invalid\n").stdout
    variables = try_git(clone, "-c", "alias.env=!env", "env").stdout
    assert ("=Kept" in variables, "GIT_CONFIG_NOSYSTEM" in variables) == (True, False)


def test_gh_reaches_its_keyring_under_gemini_cli(world, github_project, tmp_path, monkeypatch):
    for name in [name for name, value in os.environ.items() if value == TOKEN]:
        monkeypatch.delenv(name)
    world.tables = [re.sub(r"(?m)^token_env.*", "", table) for table in world.tables]
    world.configure()
    (folder := tmp_path / "programs").mkdir()
    script(folder / "gh", f'#!/bin/sh\n[ "${{DBUS_SESSION_BUS_ADDRESS-unset}}" ] && echo {TOKEN}')
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", os.devnull)
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "")
    override(monkeypatch, *((key, "") for key in GEMINI_BLANKS))
    commit(take(world))
    [row] = world.ok("release", "--to", "in_review", "--open-pr", seat="a")["rows"]
    assert row["state"] == "in_review"


def test_overrides_of_the_users_own_stay_and_copilots_refusal_of_bare_repositories_goes(world, monkeypatch):
    repository = world.repo()
    override(monkeypatch, ("credential.helper", ""), ("credential.helper", "ci"), ("safe.bareRepository", "explicit"))
    assert try_git(repository.clone, "config", "--get-all", "credential.helper").stdout == "\nci\n"
    assert try_git(repository.origin, "rev-parse", "main").ok
