"""A runner's work from a forge's open issues, under git-ref claims. Nothing here needs the board."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from workboard.adapters.git.refs import RemoteRefs, StoredMessage
from workboard.core.claims import Timing, key_digest
from workboard.core.errors import InvalidError, RefusedError, WorkboardError
from workboard.core.forge import HostedForge, Issue, ItemState
from workboard.core.rests import Limit
from workboard.core.roster.model import ClaimsPolicy, Repo, RunnerPolicy, Seat
from workboard.workflows.runner import prompts
from workboard.workflows.runner.ref_claims import Attempts, RefClaim, RefClaims, failures
from workboard.workflows.runner.work import Assignment, Claim, Item, RunOutcome, Settled, failed, stopped
from workboard.workflows.work import worktrees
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
            return Settled(item.key, RunOutcome.COMPLETED, "the issue is closed")
        pull = self.forge.latest_pull(worktrees.issue_branch(issue.number))
        if pull and pull.state is not ItemState.CLOSED:
            return Settled(item.key, RunOutcome.COMPLETED, f"{pull.name} is {pull.state}")
        if not {label.casefold() for label in self.policy.labels} <= {label.casefold() for label in issue.labels}:
            return Settled(item.key, RunOutcome.SET_ASIDE, "its label was removed")
        return None


def trackers(
    session: Session, only: str | None, claims: ClaimsPolicy, policy: RunnerPolicy, *, holder: str, runner: str
) -> dict[str, Tracker]:
    """Connect, by name in the roster, the repository `only`, or every one that has a forge."""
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


class IssueClaim:
    """The claim on one issue. `in_use` holds the lock on its worktree."""

    def __init__(self, tracker: Tracker, item: Item, ref: RefClaim, issue: Issue, count: StoredMessage | None) -> None:
        self.items = (item,)
        self.issue = issue
        self.in_use = ExitStack()
        self._tracker = tracker
        self._ref = ref
        self._count = count

    def renew(self) -> None:
        self._ref = self._tracker.claims.renew(self._ref)

    def linger(self) -> None:
        """Do nothing: a remote is too far away to be asked between renewals."""

    def settle(self, failure: str | Limit | None) -> list[Settled]:
        try:
            return [self._judge(failure)]
        except WorkboardError as error:
            detail = f"whether it is finished is unknown: {error.message}"
            return [Settled(self.items[0].key, RunOutcome.STOPPED, detail)]
        finally:
            self._tracker.claims.release(self._ref)

    def close(self) -> None:
        self.in_use.close()

    def _judge(self, failure: str | Limit | None) -> Settled:
        tracker, (item,) = self._tracker, self.items
        if settled := tracker.finished(item, tracker.forge.issue(item.number)):
            if self._count:
                tracker.attempts.forget(item.key, self._count)
            return settled
        if not isinstance(failure, str):
            return stopped(item.key, failure)
        count = failures(tracker.attempts.add(item.key, self.issue, self._count), self.issue)
        return failed(item.key, count, tracker.policy.max_attempts, failure)


class Issues:
    """The provider of issues, oldest first."""

    claims_together = False
    has_board = False

    def __init__(self, trackers: Mapping[str, Tracker], seat: Seat, home: Path) -> None:
        self._trackers = trackers
        self._can = {f"needs:{ability}".casefold() for ability in seat.can}
        self._home = home
        self._finished: set[Issue] = set()  # passed over until they change

    def candidates(self, skip: Collection[str]) -> list[Item]:
        found = {item: issue for tracker in self._trackers.values() for item, issue in self._open(tracker, skip)}
        return sorted(found, key=lambda item: found[item].created_at)

    def acquire(self, items: Sequence[Item], slot: int) -> Claim:
        item = items[0]
        tracker = self._trackers[str(item.repo)]
        ref, replaced = tracker.claims.acquire(item.key)
        try:
            # The list is old by now: another runner may have claimed the issue, finished it and let it go.
            issue = tracker.forge.issue(item.number)
            if settled := tracker.finished(item, issue):
                self._finished.add(issue)
                raise RefusedError("finished", f"{item.key} needs no agent: {settled.detail}")
            count = tracker.attempts.read(item.key)
            if replaced and replaced.runner:  # that runner died, and could not count its own attempt
                count = tracker.attempts.add(item.key, issue, count)
            if failures(count, issue) >= tracker.policy.max_attempts:
                raise RefusedError(
                    "attempts", f"{item.key} has failed too often", "Edit the issue to have it tried again."
                )
        except WorkboardError:
            with suppress(WorkboardError):  # then it expires
                tracker.claims.release(ref)
            raise
        return IssueClaim(tracker, item, ref, issue, count)

    def prepare(self, claims: Sequence[Claim], folder: Path) -> Path:
        first, (item,) = claims[0], claims[0].items
        assert isinstance(first, IssueClaim)
        repo = self._trackers[str(item.repo)].repo
        worktree = worktrees.new_for_issue(repo, self._home, item.number)
        first.in_use.enter_context(worktree.clone.lock(worktree.path.name))  # keeps `cleanup` out
        pushed = [worktrees.issue_branch(item.number)] if len(claims) == 1 else []
        worktrees.prepare(repo, worktree, pushed, in_use=False)
        return worktree.path

    def assign(self, claims: Sequence[Claim], place: Path) -> Assignment:
        issues = {claim.items[0].key: claim.issue for claim in claims if isinstance(claim, IssueClaim)}
        return Assignment(place, prompts.for_issues(issues, self._trackers[str(claims[0].items[0].repo)].repo.base))

    def _open(self, tracker: Tracker, skip: Collection[str]) -> list[tuple[Item, Issue]]:
        listed = [
            (item, issue)
            for issue in tracker.forge.open_issues(*tracker.policy.labels)
            if (item := tracker.item(issue)).key not in skip and self._is_for_us(issue)
        ]
        if not listed:
            return []
        proposed = {pull.branch for pull in tracker.forge.open_pulls() if not pull.from_fork}
        counts = tracker.attempts.all()
        return [
            (item, issue)
            for item, issue in listed
            if worktrees.issue_branch(issue.number) not in proposed
            and failures(counts.get(key_digest(item.key)), issue) < tracker.policy.max_attempts
        ]

    def _is_for_us(self, issue: Issue) -> bool:
        needs = {label for label in map(str.casefold, issue.labels) if label.startswith("needs:")}
        return needs <= self._can and not issue.assignees and issue not in self._finished
