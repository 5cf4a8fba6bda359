"""A remote with no forge: a pushed branch stands for the pull request, and deleting it unmerged closes it."""

from collections.abc import Callable
from dataclasses import dataclass

from workboard.adapters.git.changes import changed_paths, obtain
from workboard.adapters.git.clone import REMOTE, Clone
from workboard.adapters.git.command import REMOTE_TIMEOUT, try_git
from workboard.adapters.git.merging import join, signs_commits
from workboard.core.errors import RefusedError, UnavailableError, UnconfirmedError
from workboard.core.forge import Forge, HeadMovedError, ItemState, Pull, PullRef, inert_markup
from workboard.core.roster.model import MergeMethod
from workboard.core.text import one_line

# Each lost race means that some other push to the base got through.
_RACES = 30


@dataclass(frozen=True)
class PlainForge(Forge):
    clone: Clone
    base: str

    def current(self, ref: PullRef) -> Pull:
        # The branch first: merged and then deleted between the two reads, it would otherwise look closed.
        tip = self._tip(ref.branch)
        base = self.clone.fetch(self.base)
        if ref.merge_commit and self.clone.contains(base, ref.merge_commit):
            return Pull(ItemState.MERGED, self.base, ref.branch, ref.head, merge_commit=ref.merge_commit)
        if tip and self._was_reset(ref.head, tip, base):
            tip = None
        head = tip or ref.head
        merge_commit = self.clone.merged_at(base, head)
        if not (merge_commit or tip or self.clone.commit(head)):
            message = f"branch {ref.branch} is gone, and {self.clone.path} never had {head[:12]} to look for"
            raise UnavailableError("unknown_head", message, "Run this on the machine where the work was done.")
        state = ItemState.MERGED if merge_commit else ItemState.OPEN if tip else ItemState.CLOSED
        return Pull(state, self.base, ref.branch, head, merge_commit=merge_commit)

    def propose(self, branch: str, base: str, title: str, body: str) -> Pull:
        if not (tip := self._tip(branch)):
            raise RefusedError("no_pull_request", f"the remote has no branch {branch}")
        return Pull(ItemState.OPEN, base, branch, tip, title=title)

    def merge(
        self, pull: Pull, method: MergeMethod, *, bypass: bool = False, record: Callable[[str], None] | None = None
    ) -> str:
        subject = inert_markup(one_line(pull.title) or f"Merge {pull.name}")
        message = f"{subject}\n\nMerges {pull.branch} at {pull.head}."
        for _ in range(_RACES):
            onto = self.clone.fetch(pull.base)
            if earlier := self.clone.merged_at(onto, pull.head):
                return earlier
            joined = join(self.clone.path, onto, pull.head, method, message, sign=signs_commits(self.clone.path))
            if joined is None:
                raise RefusedError("not_mergeable", f"{pull.name} conflicts with {pull.base}")
            # Nothing in the base would ever show such a commit to be this change, so it could not be confirmed.
            if not self.clone.contains(joined, pull.head) and not changed_paths(self.clone, onto, joined):
                raise RefusedError("not_mergeable", f"{pull.name} changes nothing in {pull.base}")
            if record:
                record(joined)
            if self._push(pull, onto, joined):
                return joined
        raise UnavailableError("base_busy", f"{pull.base} moved during each of {_RACES} tries to merge", "Try again.")

    def _push(self, pull: Pull, onto: str, joined: str) -> bool:
        """Push the merge. False if the base moved meanwhile."""
        # Pushing the branch to where it should be, in the same transaction, is the guard on its head.
        branch = f"refs/heads/{pull.branch}"
        push = ("push", "--atomic", "--no-follow-tags", f"--force-with-lease={branch}:{pull.head}", REMOTE)
        refspecs = (f"{joined}:refs/heads/{pull.base}", f"{pull.head}:{branch}")
        try:
            done = try_git(self.clone.path, *push, *refspecs, timeout=5 * REMOTE_TIMEOUT)
            if done.ok or self.clone.contains(self.clone.fetch(pull.base), joined):
                return True
            tips = self.clone.remote_branches()
        except UnavailableError as error:
            raise UnconfirmedError("push_unconfirmed", f"the merge may have been pushed: {error.message}") from None
        if tips.get(pull.branch) != pull.head:
            raise HeadMovedError(pull)
        if tips.get(pull.base) == onto and "cannot lock ref" not in done.stderr:
            failure = RefusedError if done.code == 1 else UnavailableError
            raise failure("push_failed", f"can't push the merge to {pull.base}: {done.complaint}")
        return False

    def _tip(self, branch: str) -> str | None:
        tip = self.clone.remote_branches().get(branch)
        return tip and obtain(self.clone, tip, f"refs/heads/{branch}")

    def _was_reset(self, earlier: str, tip: str, base: str) -> bool:
        """Whether the branch was reset to the base, which then contains it though its work may never have arrived."""
        return tip != earlier and self.clone.contains(base, tip) and not self.clone.contains(tip, earlier)
