"""What a gate is: a name, a rule in words, and a pure function from readings to an objection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from workboard.core.errors import RefusedError

Readings = TypeVar("Readings")


class Objection(NamedTuple):
    message: str
    hint: str = ""


@dataclass(frozen=True)
class Gate(Generic[Readings]):
    name: str
    judge: Callable[[Readings], Objection | None]
    rule: str
    waivable: bool = True  # false for those that protect a live terminal

    def refusal(self, readings: Readings) -> RefusedError | None:
        objection = self.judge(readings)
        return RefusedError(self.name, *objection) if objection else None

    def enforce(self, readings: Readings) -> None:
        if refusal := self.refusal(readings):
            raise refusal
