"""Turn records' links into dependencies and parents. One that can't be either stays as a plain link, with a reason."""

from collections.abc import Callable, Set
from dataclasses import dataclass, field

from workboard.board.imports import Edge, PlainLink
from workboard.core.backlog import Role, SourceLink
from workboard.core.rows import State
from workboard.workflows.transfer.cycles import closing_edges
from workboard.workflows.transfer.matching import Match, Matches


@dataclass(slots=True)
class Wiring:
    """One record's links. `parent` and `after` map each row to the link that named it."""

    parent: dict[int, SourceLink] = field(default_factory=dict)
    after: dict[int, SourceLink] = field(default_factory=dict)
    plain: list[PlainLink] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    def keep_plain(self, link: SourceLink, target_id: int | None, why: str | None) -> None:
        self.plain.append(PlainLink(link.kind, link.target, target_id))
        if why:
            self.reasons.append(f'the "{link.kind}" link to {link.target} is only a plain link: {why}')

    def of(self, role: Role) -> dict[int, SourceLink]:
        return self.after if role is Role.AFTER else self.parent


def wire(matches: Matches, board_edges: Callable[[], tuple[set[Edge], set[Edge]]]) -> tuple[dict[int, Wiring], bool]:
    """Each row's wiring, and whether it rests on the board's own graph, which must then hold still."""
    wirings = {match.id: _resolved(match, matches) for match in matches.by_source_id.values()}
    changeable = [match for match in matches.by_source_id.values() if not (match.worked_on or match.outdated)]
    rewires = False
    for place, role in enumerate((Role.AFTER, Role.PARENT)):
        added: list[Edge] = []
        removed: set[Edge] = set()
        for match in changeable:
            gains, losses = _difference(match, role, wirings[match.id].of(role).keys())
            added += [(match.id, target) for target in sorted(gains)]
            removed.update((match.id, target) for target in losses)
        # Nothing on the board points at a new row, so a cycle can pass through the board only if an old row gains.
        fixed: set[Edge] = set()
        if any(row_id > 0 for row_id, _ in added):
            rewires = True
            fixed = board_edges()[place] - removed
        for row_id, target in sorted(closing_edges(fixed, added)):
            wiring = wirings[row_id]
            wiring.keep_plain(wiring.of(role).pop(target), target, "it would close a cycle")
    return wirings, rewires


def _resolved(match: Match, matches: Matches) -> Wiring:
    wiring = Wiring()
    for link in match.record.links:
        target = matches.target(link.target)
        if target is None:
            wiring.keep_plain(link, None, "its target is missing")
        elif link.role is Role.PLAIN:
            wiring.keep_plain(link, target, None)
        elif why := _obstacle(match, link, wiring, matches):
            wiring.keep_plain(link, target, why)
        else:
            wiring.of(link.role)[target] = link
    return wiring


def _obstacle(match: Match, link: SourceLink, wiring: Wiring, matches: Matches) -> str | None:
    target = matches.by_source_id.get(link.target)
    if match.row and match.worked_on and (link.kind, link.target, True) in match.row.baseline.links:
        return "it was one when work on the row began"
    if link.role is Role.PARENT:
        return "a row has one parent" if wiring.parent else None
    if target and target.record.state is State.CANCELLED and not match.record.state.finished:
        return "its target was deleted or cancelled, and would hold the row back for ever"
    return None


def _difference(match: Match, role: Role, wanted: Set[int]) -> tuple[Set[int], Set[int]]:
    """The edges that the merge will add to the row, and those that it will take away."""
    if match.row is None:
        return wanted, set()
    now, before = match.row.content, match.row.baseline.content
    if role is Role.AFTER:
        return wanted - before.after - now.after, before.after - wanted
    if now.parent != before.parent:
        return set(), set()
    present = {now.parent} if now.parent else set()
    return wanted - present, present - wanted
