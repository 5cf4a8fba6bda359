"""What must be true before a row enters a state. For code, that is read from the forge or git, never taken on trust."""

import re
from collections.abc import Collection

from workboard.adapters.git.changes import changed_paths, obtain
from workboard.adapters.git.clone import Clone
from workboard.board import reviews
from workboard.core import text
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.forge import HostedForge, ItemState, Pull
from workboard.core.leases import Lease
from workboard.core.roster.model import Repo
from workboard.core.rows import FullRow, Kind, Proof, State
from workboard.core.text import masked
from workboard.workflows.work import feedback, forges, worktrees
from workboard.workflows.work.people import decides, require_own_word
from workboard.workflows.work.session import Session


def proof(
    session: Session,
    row: FullRow,
    to: State,
    given: Proof,
    lease: Lease | None = None,
    *,
    together: Collection[int] = (),
) -> Proof:
    """Check what was `given`, and add what git shows.

    `lease` is the one whose worktree holds the work, and `together` are the rows that leave it with this one.
    """
    for what, words in given._asdict().items():
        text.checked(what, words or "", text.MAX_NOTE)
    if row.kind is Kind.QUESTION and to.finished and session.actor:
        require_own_word(session, "answer")
    if given.waiver is not None and to != State.READY:
        raise InvalidError("usage", "--waive-brief goes with the state ready")
    if to == State.READY and (given.waiver is not None or (row.state != to and row.brief_waiver is None)):
        from workboard.workflows.work import briefs

        briefs.require_usable(session, row, given.waiver)
    given = given._replace(pr_url=given.pr_url and masked(given.pr_url))
    if to not in (State.IN_REVIEW, State.DONE) or not (row.kind.changes_code and row.repo):
        return given._replace(head_commit=None)
    # A name such as HEAD would be read in the shared clone, where it means the base and not the caller's work.
    if given.head_commit is not None and not re.fullmatch("[0-9a-fA-F]{7,64}", given.head_commit):
        message = f"{given.head_commit[:80]!r} is not a commit id"
        raise InvalidError("bad_commit", message, "Give the id that git rev-parse prints.")
    repo = session.roster.repo(row.repo)
    clone = Clone(repo.path)
    base = clone.fetch(repo.base)
    # With a forge, only work that reached the base without a pull request is judged by git alone.
    direct = to == State.DONE and given.head_commit and not given.pr_url
    if forges.is_hosted(repo) and not direct:
        pull = _checked_pull(session, repo, row, to, given, lease, own_work(repo, base, lease))
        if to == State.IN_REVIEW:
            _require_reviewable(session, repo, base, row, lease, pull)
        return forges.proof_of(pull, given)
    if given.head_commit:
        # While other rows stay in the lease, the last commit in its worktree may be for one of them.
        ending = lease if lease and {row.id, *together} >= set(lease.rows) else None
        head = _named_head(session, repo, base, row, ending, given.head_commit)
    else:
        head = _own_head(clone, repo, base, row, lease)
    if to == State.IN_REVIEW:
        branch = _pushed_branch(clone, repo, base, head, row, lease)
        _require_reviewable(session, repo, base, row, lease, Pull(ItemState.OPEN, repo.base, branch or "", head))
        return given._replace(head_commit=head, branch=branch)
    at = clone.merged_at(base, head)
    if at is None:
        message = f"the work on row {row.id}, at {head[:12]}, is not merged into {repo.base} on the remote"
        raise RefusedError("not_merged", message, "Until it is, the row belongs in in_review.")
    return forges.proof_of(Pull(ItemState.MERGED, repo.base, row.branch or "", head, merge_commit=at), given)


def own_work(repo: Repo, base: str, lease: Lease | None) -> str | None:
    """The last commit of the work in a lease's worktree, if there is any. Uncommitted work is refused."""
    if not (lease and lease.worktree):
        return None
    worktree = worktrees.of_lease(repo, lease)
    if not worktree.admin_dir():
        return None
    if files := worktree.uncommitted():
        message = f"{worktree.path} has uncommitted changes: {text.some(files)}"
        raise RefusedError("uncommitted", message, "Commit and push them, or remove them.")
    head = worktree.head()
    # An untouched worktree is at a commit of the base, which is pushed and merged and proves nothing.
    if worktree.clone.contains(base, head) and not worktree.has_own_commits(lease.base_commit or base):
        return None
    return head


def _require_reviewable(session: Session, repo: Repo, base: str, row: FullRow, lease: Lease | None, pull: Pull) -> None:
    """Refuse a head that is no new work, or that was sent back and still has the same thing wrong with it."""
    clone, head = Clone(repo.path), forges.fetch_head(repo, pull.ref)
    if at := clone.merged_at(base, head):
        # Reconcile would find it merged, and close the row with no verdict.
        began = lease and lease.base_commit
        if head != row.head_commit and (head != own_work(repo, base, lease) or (began and clone.contains(began, at))):
            message = f"{repo.base} has had {head[:12]} already, so there is nothing to review on row {row.id}"
            raise RefusedError("no_work", message, "Commit and push the row's own work first.")
    elif row.head_commit and row.state != State.IN_REVIEW:
        (change,) = reviews.changes(session.board, [row.id])
        if head not in change.heads:
            return
        repo = feedback.under_synced_rules(repo, change)
        found = feedback.gather(repo, pull, base, forges.forge_of(session, repo).checks(head))
        if found.causes:
            message = f"{head[:12]} has been in review, and still can't merge: {found.summary(repo.base)}"
            raise RefusedError("same_commit", message, "Fix that in a new commit, or have the checks run again.")


def _own_head(clone: Clone, repo: Repo, base: str, row: FullRow, lease: Lease | None) -> str:
    """The row's work: in the worktree, else as last pushed or recorded."""
    if head := own_work(repo, base, lease):
        return head
    branches = [lease.branch] if lease and lease.branch else []
    pushed = worktrees.fetch_pushed(clone, branches + worktrees.pushed_branches(row))
    if pushed and not clone.contains(base, pushed):
        return pushed
    if row.head_commit:
        return row.head_commit
    hint = "Commit and push the work first. If it was done elsewhere, name it: --commit SHA"
    raise RefusedError("no_work", f"row {row.id} changes code, and no commit of its own is in sight", hint)


def _named_head(session: Session, repo: Repo, base: str, row: FullRow, lease: Lease | None, named: str) -> str:
    clone = Clone(repo.path)
    if not clone.commit(named):
        clone.fetch_all()
    if not (commit := clone.commit(named)):
        raise InvalidError("unknown_commit", f"{named} is no commit in {clone.path}, or on a branch of its remote")
    if clone.contains(base, commit):
        given_up = row.state == State.DONE or (row.state != State.IN_REVIEW and decides(session))
        waiting = own_work(repo, base, lease) or (None if given_up else row.head_commit)
        if waiting:
            _require_stands_for(clone, commit, obtain(clone, waiting), row)
        elif lease and commit == lease.base_commit and not decides(session):
            # It is what `git rev-parse HEAD` prints in a worktree where nothing was done.
            message = f"{commit[:12]} is where the work on row {row.id} was to start, and is none of it"
            raise RefusedError("no_work", message, "If the row needs no work, release it to cancelled, and say why.")
    return commit


def _require_stands_for(clone: Clone, commit: str, work: str, row: FullRow) -> None:
    """Refuse a commit of the base that touched none of the work's files, and so can't be what the work became."""
    if clone.contains(commit, work):
        return
    if set(changed_paths(clone, commit, work)) & set(changed_paths(clone, work, commit)):
        return
    message = f"{commit[:12]} has nothing of the work on row {row.id}, at {work[:12]}"
    hint = "To give that work up, a person puts the row back to ready, then: work-task move ID done --commit SHA"
    raise RefusedError("not_merged", message, hint)


def _pushed_branch(clone: Clone, repo: Repo, base: str, head: str, row: FullRow, lease: Lease | None) -> str | None:
    at_head = [name for name, commit in clone.remote_branches().items() if commit == head and name != repo.base]
    preferred = [name for name in (row.branch, lease and lease.branch) if name and name in at_head]
    if at_head or clone.contains(base, head):
        return next(iter(preferred + at_head), None)
    message = f"the work on row {row.id}, at {head[:12]}, is not pushed"
    raise RefusedError("not_pushed", message, "Push it: git push -u origin HEAD")


def _checked_pull(
    session: Session, repo: Repo, row: FullRow, to: State, given: Proof, lease: Lease | None, work: str | None
) -> Pull:
    """The row's pull request: open for in_review, merged for done, and holding `work`, the worktree's last commit."""
    pull = _find(forges.hosted_forge(session, repo), repo, row, given.pr_url, lease)
    forges.require_base(repo, pull)
    if to == State.IN_REVIEW and pull.state is not ItemState.OPEN:
        hint = "The row can go to done." if pull.state is ItemState.MERGED else "Reopen it, or add --open-pr."
        raise RefusedError("not_open", f"{pull.name} is {pull.state}", hint)
    if to == State.DONE and pull.state is not ItemState.MERGED:
        hint = "Until it is, the row belongs in in_review."
        raise RefusedError("not_merged", f"{pull.name} is {pull.state}, not merged", hint)
    # Naming some other merged pull request must not close a row whose own work is still waiting.
    earlier = row.head_commit if to == State.DONE and pull.url != row.pr_url and not work else None
    for commit in filter(None, (work, given.head_commit or earlier)):
        if not _holds(repo, pull, commit):
            message = f"{pull.name} is at {pull.head[:12]}, and lacks the work on row {row.id} at {commit[:12]}"
            raise RefusedError("not_pushed", message, "Push it, or release it to in_review with --open-pr.")
    return pull


def recorded(forge: HostedForge, repo: Repo, row: FullRow) -> Pull | None:
    """The pull request on the row's record, if that is one of this repository, under any name that it has had."""
    try:
        ref = forges.pull_ref(repo, row.pr_url, None, None)
        return forge.current(ref) if ref.number else None
    except RefusedError:
        return None


def number_named(forge: HostedForge, repo: Repo, url: str) -> int:
    """The number of the repository's pull request at a URL. Only the configured forge is ever asked."""
    address = forges.address_of(repo)
    if number := address.pull_number(url):
        return number
    # A forge that is reached by one host name may print its links with another.
    alias = address.named_in(url)
    number = alias.pull_number(url) if alias and alias.slug.lower() == address.slug.lower() else None
    if alias and number and alias.pull_number(forge.issue(number).url):
        return number
    hint = "If the repository has been renamed, set forge_url in the roster, or leave out --pr."
    raise RefusedError("wrong_repo", f"{masked(url)[:200]} is not a pull request of {address.url}", hint)


def _find(forge: HostedForge, repo: Repo, row: FullRow, named: str | None, lease: Lease | None) -> Pull:
    """The one that was named, else the row's own unless it was closed, else the one from its branch."""
    if named:
        return forge.pull(number_named(forge, repo, named))
    own = recorded(forge, repo, row)
    if own and own.state is not ItemState.CLOSED:
        return own
    branch = (lease and lease.branch) or row.branch
    if pull := (forge.latest_pull(branch) if branch else None) or own:
        return pull
    hint = "Name it with --pr URL, or release to in_review with --open-pr."
    raise RefusedError("no_pull_request", f"row {row.id} changes code, and has no pull request", hint)


def _holds(repo: Repo, pull: Pull, commit: str) -> bool:
    """Whether the pull request has the commit: by ancestry, or by content where someone has rebased it."""
    if commit == pull.head:
        return True
    clone, head = Clone(repo.path), forges.fetch_head(repo, pull.ref)
    return bool((known := clone.commit(commit)) and clone.merged_at(head, known))
