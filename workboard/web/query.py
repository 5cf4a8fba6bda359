"""The search and filters in the board page's address."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple, Self, TypeVar
from urllib.parse import urlencode

from workboard.board.dashboards import Lane
from workboard.board.rows import Filter
from workboard.core import text
from workboard.core.errors import InvalidError
from workboard.core.rows import Kind

Choice = TypeVar("Choice", bound=StrEnum)

_IN_A_COLUMN = 20
_ON_A_PAGE = 120


class Query(NamedTuple):
    """With a `state`, the page shows that column alone, in pages."""

    q: str | None = None
    repo: str | None = None
    kind: Kind | None = None
    label: str | None = None
    state: Lane | None = None
    page: int | None = None

    @classmethod
    def parse(cls, given: Mapping[str, str]) -> Self:
        q, repo, kind, label, state, page = (
            text.checked(f"value of {name}", given.get(name, ""), text.MAX_TITLE).strip() or None
            for name in cls._fields
        )
        if page and not (page.isdecimal() and 1 <= int(page) <= 1_000_000):
            raise InvalidError("usage", "page must be a number from 1 to 1,000,000")
        lane = _choice("state", state, Lane)
        return cls(q, repo, _choice("kind", kind, Kind), label, lane, int(page) if page and lane else None)

    @property
    def lanes(self) -> list[Lane]:
        return [self.state] if self.state else list(Lane)

    @property
    def size(self) -> int:
        return _ON_A_PAGE if self.state else _IN_A_COLUMN

    @property
    def skip(self) -> int:
        return ((self.page or 1) - 1) * self.size

    @property
    def filter(self) -> Filter:
        return Filter(
            self.q, repo=self.repo, kind=self.kind, labels=[self.label] if self.label else [], limit=self.size
        )

    def link(self, **changes: object) -> str:
        kept = self._asdict() | {"page": None} | changes
        return "/?" + urlencode({name: value for name, value in kept.items() if value})


def _choice(name: str, given: str | None, choices: type[Choice]) -> Choice | None:
    try:
        return choices(given) if given else None
    except ValueError:
        raise InvalidError("usage", f"{name} must be one of {', '.join(choices)}") from None
