"""The forge of a roster's repository, what stands in the way of a merge there, and what its pull requests prove."""

from collections.abc import Iterator

from workboard.adapters.forge.address import Address
from workboard.adapters.git.changes import changed_submodules, delete_branch, obtain, remote_urls, submodule_url
from workboard.adapters.git.clone import Clone
from workboard.adapters.git.command import REMOTE_TIMEOUT
from workboard.adapters.git.plain_forge import PlainForge
from workboard.adapters.git.refs import RemoteRefs, own_configs
from workboard.core import state
from workboard.core.errors import InvalidError, RefusedError, UnavailableError, WorkboardError
from workboard.core.forge import Forge, ForgeDeniedError, HostedForge, ItemState, Pull, PullRef
from workboard.core.git_environment import users_environment
from workboard.core.reviews import Obstacle
from workboard.core.roster.model import Repo
from workboard.core.rows import Proof
from workboard.core.text import storable
from workboard.workflows.work.session import Session


def is_hosted(repo: Repo) -> bool:
    return repo.review.forge != "none"


def forge_of(session: Session, repo: Repo) -> Forge:
    return hosted_forge(session, repo) if is_hosted(repo) else PlainForge(Clone(repo.path), repo.base)


def hosted_forge(session: Session, repo: Repo) -> HostedForge:
    return _connect(session, address_of(repo), repo)


def forge_named(session: Session, slug: str) -> HostedForge:
    """The forge for `owner/repo`: a repository of the roster, or another on the one forge that the roster uses."""
    known = [(address_of(repo), repo) for repo in session.roster.repos.values() if is_hosted(repo)]
    fitting = [pair for pair in known if pair[0].slug.lower() == slug.lower()] or known
    if len({address.site for address, _ in fitting}) == 1:
        address, repo = fitting[0]
        if named := Address.parse(address.flavour, f"{address.site}/{slug}"):
            return _connect(session, named, repo)
    hint = "Add it to the roster, with forge = github or gitea."
    raise InvalidError("unknown_repo", f"the roster does not say which forge has {slug}", hint)


def trusted_accounts(repo: Repo, forge: HostedForge) -> frozenset[str]:
    """Name, in folded case, the accounts whose word on the forge counts."""
    try:
        return frozenset(account.casefold() for account in repo.review.trusted_accounts or [forge.account()])
    except ForgeDeniedError as denied:
        denied.hint = "If the token is an app's, or may not read its user, set trusted_accounts in the roster."
        raise


def address_of(repo: Repo) -> Address:
    policy = repo.review
    if policy.forge == "none":
        raise InvalidError("no_forge", f"repository {repo.name} has no forge", "Set forge = github or gitea for it.")
    for url in [policy.forge_url] if policy.forge_url else remote_urls(Clone(repo.path)):
        if address := Address.parse(policy.forge, url):
            return address.past_ssh_alias(url)
    source = "its forge_url" if policy.forge_url else f"the origin of {repo.path}"
    hint = 'Give its web address in the roster: forge_url = "https://HOST/OWNER/REPO"'
    raise InvalidError("no_forge", f"can't tell where {repo.name} is on {policy.forge} from {source}", hint)


def pull_ref(
    repo: Repo, url: str | None, branch: str | None, head: str | None, merge_commit: str | None = None
) -> PullRef:
    """How to find a row's pull request. The URL is only ever compared, so no token follows it anywhere."""
    if not (url and is_hosted(repo)):
        return PullRef(branch or "", head or "", None, merge_commit)
    address = address_of(repo)
    if number := address.pull_number(url):
        return PullRef(branch or "", head or "", number, merge_commit)
    if (named := address.named_in(url)) and named.site == address.site:  # the forge will say if it was renamed
        return PullRef(branch or "", head or "", named.pull_number(url), merge_commit, named.slug)
    raise RefusedError("wrong_repo", f"{url[:200]} is not a pull request of {address.url}")


def fetch_head(repo: Repo, ref: PullRef) -> str:
    source = f"refs/pull/{ref.number}/head" if ref.number else f"refs/heads/{ref.branch}"
    return obtain(Clone(repo.path), ref.head, source)


def require_base(repo: Repo, pull: Pull) -> None:
    if pull.base != repo.base:
        went = "was merged into" if pull.state is ItemState.MERGED else "is against"
        raise RefusedError("wrong_base", f"{pull.name} {went} {pull.base}, not {repo.base}")


def merge_obstacles(repo: Repo, forge: Forge, pull: Pull, base: str) -> list[Obstacle]:
    """What the forge and the submodules have against merging an open pull request into the commit `base`."""
    found = forge.obstacles(pull, repo.review.merge_method, bypass=repo.review.bypass_protection)
    return [*found, *_submodule_obstacles(Clone(repo.path), base, fetch_head(repo, pull.ref))]


def delete_merged_branch(repo: Repo, forge: Forge, merged: Pull) -> bool:
    """Delete a merged pull request's branch if the roster asks for it, and say whether it was deleted.

    It stays if it has moved since, or if another pull request is against it, which deleting it would close.
    """
    if not repo.review.delete_merged_branch or merged.from_fork or merged.branch in ("", repo.base):
        return False
    try:
        if merged.state is not ItemState.MERGED or any(pull.base == merged.branch for pull in forge.open_pulls()):
            return False
        return delete_branch(Clone(repo.path), merged.branch, merged.head)
    except WorkboardError:  # the merge stands, and a branch left behind harms nobody
        return False


def proof_of(pull: Pull, given: Proof = Proof()) -> Proof:
    """What the board records of a pull request."""
    branch = None if pull.from_fork else pull.branch  # a fork's branch is not the remote's branch of that name
    proof = given._replace(branch=branch or None, head_commit=pull.head, pr_url=pull.url or given.pr_url)
    if pull.state is not ItemState.MERGED:
        return proof
    at = pull.merge_commit or pull.head
    merged = f"{pull.head} is merged into {pull.base}" + f" as {at}" * (at != pull.head)
    merged += f" by {pull.url}" if pull.url else ""
    return proof._replace(merge_commit=at, evidence=f"{merged}. {given.evidence}" if given.evidence else merged)


def _submodule_obstacles(clone: Clone, base: str, head: str) -> Iterator[Obstacle]:
    for path, commit in changed_submodules(clone, base, head).items():
        what = f"submodule {storable(path)} is at {commit[:12]}"
        if not (url := submodule_url(clone, head, path)):
            yield Obstacle("unpushed_submodule", f"{what}, and .gitmodules gives no URL for it")
            continue
        remote = RemoteRefs(url, own_configs(clone.path), timeout=5 * REMOTE_TIMEOUT)
        try:
            if not remote.has(commit):
                yield Obstacle("unpushed_submodule", f"{what}, which was never pushed to {storable(remote.shown)}")
        except UnavailableError as error:
            yield Obstacle("submodule_unknown", f"{what}, which may not be pushed: {storable(error.message)}")


def _connect(session: Session, address: Address, repo: Repo) -> HostedForge:
    from workboard.adapters.forge.connect import connect  # httpx is slow to import, and most commands need no forge

    cache = state.forge_cache(session.settings.home)
    return connect(address, cache, users_environment(), token_env=repo.review.token_env)
