"""A repository's keys for its forge, review and merge."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ReviewPolicy:
    forge: Literal["none", "github", "gitea"] = "none"
