"""A repository's git hooks: where they are, how git runs one, and what a `pre-commit` hook is asked about."""

import os
import shlex
from pathlib import Path

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.command import diff_names, git, try_git


def hooks_folder(clone: Path) -> Path:
    return clone.absolute() / git(clone, "rev-parse", "--git-path", "hooks")


def post_checkout_command(clone: Clone, folder: Path) -> str | None:
    """Write the shell command that runs the post-checkout hook in a new worktree as `git worktree add` would, if any.

    That finds the hook from the clone, which matters where `core.hooksPath` is relative, as husky's is. And it sets no
    GIT_DIR, as `git checkout` and `git hook run` do in a worktree.
    """
    hook = hooks_folder(clone.path) / "post-checkout"
    if not (hook.is_file() and os.access(hook, os.X_OK)):
        return None
    head = git(folder, "rev-parse", "--verify", "HEAD")
    as_git_sets = 'GIT_EXEC_PATH="$(git --exec-path)" PATH="$(git --exec-path):$PATH" GIT_PREFIX='
    return f"{as_git_sets} {shlex.join([str(hook), '0' * len(head), head, '1'])}"


def top_level(folder: Path) -> Path:
    return Path(git(folder, "rev-parse", "--show-toplevel"))


def staged_files(folder: Path, index: str | None) -> list[str]:
    """What the commit being made changes, less what a merge brings. `commit -a` stages in an `index` of its own."""
    env = {"GIT_INDEX_FILE": index} if index else {}
    files = diff_names(folder, "--cached", env=env)
    if try_git(folder, "rev-parse", "--quiet", "--verify", "MERGE_HEAD").ok:
        return sorted(set(files) & set(diff_names(folder, "--cached", "MERGE_HEAD", env=env)))
    return files
