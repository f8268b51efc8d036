"""What the judge can find."""

from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    LOST = "Lost events"
    DUPLICATE = "Duplicate runs, re-runs or replies"
    WRONG_VERDICT = "Wrong final verdicts"
    WRONGLY_GREEN = "Unearned passes, at any time"
    UNAPPROVED = "Unapproved commits"
    EARLY = "Stages started early"
    STUCK = "Stuck checks"
    LEFT_OVER = "Left-over branches or runs"


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    pull: int
    text: str

    def __str__(self) -> str:
        return f"#{self.pull}: {self.text} ({self.kind.value.lower()})"
