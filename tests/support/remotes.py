"""Bare repositories that stand for a claims remote."""

from pathlib import Path

from tests.support.world import git


def refs_of(repository):
    return git(repository, "for-each-ref", "--format=%(refname)").split()


class BareRemote:
    def __init__(self, path: Path):
        path.mkdir()
        git(path, "init", "--quiet", "--bare", "--template=")
        self.path = path
        self.url = str(path)

    def refs(self):
        return refs_of(self.path)

    def commit_text(self, ref):
        return git(self.path, "cat-file", "commit", ref)

    def plant(self, ref, message):
        """Write a claim as someone with push access and no workboard might."""
        commit = git(self.path, "commit-tree", git(self.path, "mktree", stdin=""), stdin=message)
        git(self.path, "update-ref", ref, commit)
        return commit

    def hook(self, name, script):
        path = self.path / "hooks" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path
