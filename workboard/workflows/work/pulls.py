"""A pull request as evidence: open for in_review, merged for done, and in both cases this row's work."""

from workboard.adapters.git.clone import Clone
from workboard.core.errors import RefusedError
from workboard.core.forge import HostedForge, ItemState, Pull
from workboard.core.leases import Lease
from workboard.core.roster.model import Repo
from workboard.core.rows import FullRow, Proof, State
from workboard.core.secrets import masked
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session


def proof(
    session: Session, repo: Repo, row: FullRow, to: State, given: Proof, lease: Lease | None, work: str | None
) -> Proof:
    """`work` is the last commit in the lease's worktree, which the pull request must hold."""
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
    return forges.proof_of(pull, given)


def recorded(forge: HostedForge, repo: Repo, row: FullRow) -> Pull | None:
    number = forges.address_of(repo).pull_number(row.pr_url or "")
    return forge.pull(number) if number else None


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
    raise RefusedError("wrong_repo", f"{masked(url)[:200]} is not a pull request of {address.url}")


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
    """By ancestry, or by content where someone has rebased the pull request."""
    if commit == pull.head:
        return True
    clone, head = Clone(repo.path), forges.fetch_head(repo, pull.ref)
    return bool((known := clone.commit(commit)) and clone.merged_at(head, known))
