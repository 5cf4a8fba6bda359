"""What sends a change back to its author without a reviewer: failed checks, and a conflict with its base."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from workboard.adapters.git.merging import conflicting_files, join
from workboard.board.reviews import Change
from workboard.core import text
from workboard.core.checks import failed_checks
from workboard.core.errors import RefusedError
from workboard.core.forge import Check, Forge, Pull
from workboard.core.reviews import ReturnCause
from workboard.core.roster.model import Repo
from workboard.workflows.work import forges

# A note is read by an agent, which pays for every word.
_LOGS_SHOWN = 5
_LINES_SHOWN = 30
_COMMENT_LENGTH = 1000


@dataclass(frozen=True)
class Feedback:
    """What is wrong with one commit. `conflicts` is None if it merges cleanly; git may name no file."""

    failed: Sequence[Check] = ()
    conflicts: Sequence[str] | None = None

    @property
    def causes(self) -> list[ReturnCause]:
        found = {ReturnCause.CHECKS_FAILED: bool(self.failed), ReturnCause.CONFLICT: self.conflicts is not None}
        return [cause for cause, applies in found.items() if applies]

    def summary(self, base: str) -> str:
        words = [f"checks failed: {text.some([check.name for check in self.failed])}"] if self.failed else []
        if self.conflicts is not None:
            words.append(f"it conflicts with {base}" + (f" in {text.some(self.conflicts)}" if self.conflicts else ""))
        return text.storable("; ".join(words))


def roster_differs(message: str) -> RefusedError:
    return RefusedError("roster_differs", message, "Copy the present roster, or run: workboard roster sync")


def under_synced_rules(repo: Repo, change: Change) -> Repo:
    """The repository as this machine's roster has it, but never less strict about the forge than the board's rules."""
    synced, own = change.rules, repo.review
    if synced is None:
        return repo
    if (synced.base, synced.forge) != (repo.base, own.forge):
        message = f"the board has {repo.name} with base {synced.base} and forge {synced.forge}, unlike this roster"
        raise roster_differs(message)
    # Where the board names no check, every one counts.
    required = (*(synced.required_checks or ["*"] * bool(own.required_checks)), *own.required_checks)
    policy = replace(
        own,
        required_checks=tuple(dict.fromkeys(required)),
        trusted_accounts=synced.trusted_accounts,
        bypass_protection=own.bypass_protection and synced.bypass_protection,
        review_rows=own.review_rows or synced.review_rows,
    )
    return replace(repo, review=policy)


def gather(repo: Repo, pull: Pull, base: str, checks: Sequence[Check]) -> Feedback:
    """Judge the head of a pull request by its `checks`, and against the commit `base`."""
    head, method = forges.fetch_head(repo, pull.ref), repo.review.merge_method
    clean = join(repo.path, base, head, method, "trial")
    conflicts = None if clean else conflicting_files(repo.path, base, head, method)
    return Feedback(failed_checks(checks, repo.review.required_checks), conflicts)


def note(heading: str, found: Feedback, forge: Forge, pull: Pull, trusts: Callable[[str], bool]) -> str:
    """List every cause at once, with the review comments that are still open, so that one rework can answer them all.

    A comment is quoted if `trusts` accepts its account, and otherwise only counted.
    """
    return text.cut(text.storable("\n\n".join([heading, *_paragraphs(found, forge, pull, trusts)])), text.MAX_NOTE)


def _paragraphs(found: Feedback, forge: Forge, pull: Pull, trusts: Callable[[str], bool]) -> Iterator[str]:
    if found.conflicts is not None:
        yield _listed(f"It conflicts with {pull.base}. Merge or rebase it, and release it again.", found.conflicts)
    unresolved = forge.unresolved_comments(pull)
    if comments := [each for each in unresolved if trusts(each.author)]:
        said = [f"{each.author} on {each.path}: {text.cut(each.body, _COMMENT_LENGTH)} {each.url}" for each in comments]
        yield _listed("Unresolved review comments:", said)
    if left_out := len(unresolved) - len(comments):
        yield f"Review comments left out, since their accounts are not trusted: {left_out}."
    if found.failed:
        yield _listed("Failed checks:", [f"{check.name} {check.url or ''}".rstrip() for check in found.failed])
    for check in found.failed[:_LOGS_SHOWN]:
        if log := forge.log_tail(check):
            yield f"The log of {check.name} ends:\n{log}"


def _listed(heading: str, items: Sequence[str]) -> str:
    more = [f"and {len(items) - _LINES_SHOWN} more"] if len(items) > _LINES_SHOWN else []
    return "\n- ".join([heading, *items[:_LINES_SHOWN], *more])
