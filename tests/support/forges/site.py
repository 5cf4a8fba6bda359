"""What a test needs of any repository that changes are pushed to, whichever forge holds it."""

import functools
import json
import os
import subprocess
import tempfile
from pathlib import Path

from tests.support.world import copy_repositories
from workboard.adapters.forge.address import Address
from workboard.adapters.forge.connect import connect

BOT, STRANGER = "bot", "stranger"
TOKEN_ENV = "TEST_FORGE_TOKEN"

_GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_CONFIG_PARAMETERS": "'maintenance.auto=false'",  # or each commit and fetch starts one more git
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
}


def git(folder, *args, check=True):
    done = subprocess.run(["git", "-C", folder, *args], capture_output=True, text=True, env=_GIT_ENV, timeout=120)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout.strip() if done.returncode == 0 else None


def commit(folder, files, message="Change"):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


class Site:
    """A remote with one commit on main. `origin` is its push URL, `clone` a shared clone, `desk` a contributor's.

    The remote is a bare repository in `folder`, unless an empty one elsewhere is given.
    """

    def __init__(self, folder, origin=None):
        self.folder, self.origin = folder, origin or str(folder / "origin.git")
        self.desk, self.clone = folder / "desk", folder / "clone"
        self.keys = {"forge": "none"}
        self.env = {}
        if origin:
            _start(folder, origin)
        else:
            copy_repositories(_template().name, folder)

    def table(self, **keys):
        """Its roster table, as the repository `api`, with further keys. None leaves one out."""
        keys = {"path": str(self.clone), **self.keys, **keys}
        lines = [f"{key} = {_toml(value)}" for key, value in keys.items() if value is not None]
        return "\n".join(["[repos.api]", *lines, ""])

    def enrol(self, world, monkeypatch):
        """Put it in the world's roster, and its token in the environment."""
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        world.configure(self.table())

    def push(self, branch, files, start="main"):
        """Add a commit to a branch of the remote, which begins at `start` if it is new."""
        git(self.desk, "fetch", "-q", "--prune", "origin")
        tip = git(self.desk, "rev-parse", "--verify", "-q", f"origin/{branch}", check=False)
        git(self.desk, "checkout", "-q", "--detach", tip or f"origin/{start}")
        head = commit(self.desk, files, f"Change {', '.join(files)}")
        git(self.desk, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return head

    def delete_branch(self, branch):
        git(self.desk, "push", "-q", "origin", f":refs/heads/{branch}")

    def tip(self, branch="main"):
        return git(self.desk, "ls-remote", "origin", f"refs/heads/{branch}").partition("\t")[0] or None

    def files(self, branch="main"):
        git(self.desk, "fetch", "-q", "origin")
        return set(git(self.desk, "ls-tree", "-r", "--name-only", f"origin/{branch}").splitlines())


class HostedSite(Site):
    """`keys` go in the repository's roster table and `env` in the environment.

    Both kinds also have add_issue, add_comment, delete_comment, add_review_comment, add_label, close and set_check.
    """

    def __init__(self, folder, origin, address: Address, token):
        super().__init__(folder, origin)
        self.address, self.slug, self.token = address, address.slug, token
        self.keys = {"forge": address.flavour, "forge_url": address.url, "token_env": TOKEN_ENV}
        self.env = {TOKEN_ENV: token}

    def forge(self):
        return connect(self.address, self.folder / "cache", self.env, token_env=TOKEN_ENV)


def _start(folder, origin):
    desk = folder / "desk"
    git(folder, "init", "-q", "--template=", "-b", "main", desk)
    git(desk, "remote", "add", "origin", origin)
    commit(desk, {"README": "first\n"}, "Start")
    git(desk, "push", "-q", "origin", "main")
    git(folder, "clone", "-q", "--template=", origin, "clone")


@functools.cache
def _template():
    template = tempfile.TemporaryDirectory(prefix="workboard-test-")
    folder = Path(template.name)
    git(folder, "init", "-q", "--bare", "--template=", "-b", "main", "origin.git")
    git(folder / "origin.git", "config", "receive.autogc", "false")
    _start(folder, folder / "origin.git")
    return template
