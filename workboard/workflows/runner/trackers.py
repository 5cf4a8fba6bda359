"""The repositories whose issues a runner works on."""

from dataclasses import dataclass

from workboard.adapters.git.refs import RemoteRefs
from workboard.core.claims import Timing
from workboard.core.errors import InvalidError
from workboard.core.forge import HostedForge, Issue, ItemState
from workboard.core.roster.model import Repo
from workboard.core.roster.runner import ClaimsPolicy, RunnerPolicy
from workboard.workflows.runner import prompts
from workboard.workflows.runner.attempts import Attempts
from workboard.workflows.runner.ref_claims import RefClaims
from workboard.workflows.runner.work import Item, Outcome, Settled
from workboard.workflows.work.forges import address_of, hosted_forge, is_hosted
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class Tracker:
    """One repository's issues, and where claims on them are kept. `name` is like github:org/repo."""

    name: str
    repo: Repo
    forge: HostedForge
    claims: RefClaims
    policy: RunnerPolicy

    @property
    def attempts(self) -> Attempts:
        return Attempts(self.claims.remote, self.claims.prefix)

    def item(self, issue: Issue) -> Item:
        return Item(f"{self.name}#{issue.number}", issue.number, self.repo.name)

    def finished(self, item: Item, issue: Issue) -> Settled | None:
        """What shows that the issue needs no agent, if anything does."""
        if issue.state is not ItemState.OPEN:
            return Settled(item.key, Outcome.COMPLETED, "the issue is closed")
        pull = self.forge.latest_pull(prompts.issue_branch(issue.number))
        if pull and pull.state is not ItemState.CLOSED:
            return Settled(item.key, Outcome.COMPLETED, f"{pull.name} is {pull.state}")
        if not {label.casefold() for label in self.policy.labels} <= {label.casefold() for label in issue.labels}:
            return Settled(item.key, Outcome.SET_ASIDE, "its label was removed")
        return None


def trackers(
    session: Session, only: str | None, claims: ClaimsPolicy, policy: RunnerPolicy, *, holder: str, runner: str
) -> dict[str, Tracker]:
    """By name in the roster: the repository `only`, or every one that has a forge."""
    repos = [session.roster.repo(only)] if only else list(session.roster.repos.values())
    hosted = [repo for repo in repos if is_hosted(repo)]
    if not hosted:
        message = f"git-ref claims are for a forge's issues, and {only or 'the roster'} has no forge"
        raise InvalidError("no_forge", message, "Set the repository's forge. The board's rows need --claims board.")
    if not policy.labels:
        message = "without a label, anyone who can open an issue could set an agent to work"
        raise InvalidError("no_label", message, "Give --label NAME, or set labels under [runner].")

    def tracker(repo: Repo) -> Tracker:
        address = address_of(repo)
        remote = RemoteRefs.named(claims.remote or "origin", repo.path)
        refs = RefClaims(remote, claims.ref_prefix, Timing(claims.ttl, claims.skew), holder, runner)
        # Forges ignore case in names, so two machines may spell one repository differently.
        return Tracker(f"{address.flavour}:{address.slug.lower()}", repo, hosted_forge(session, repo), refs, policy)

    return {repo.name: tracker(repo) for repo in hosted}
