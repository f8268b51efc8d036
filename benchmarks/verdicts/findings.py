"""Where a check and the oracle disagree."""

import re
from dataclasses import dataclass
from enum import Enum

from benchmarks.verdicts.case import Workflow
from benchmarks.verdicts.oracle import Judgement
from shunter.simulator import CheckRun

_PASSES = ("success", "neutral", "skipped")


class Kind(Enum):
    UNEARNED = "Unearned pass"
    NEEDLESS = "Needless block"
    EARLY = "Conclusion on what may yet be harmless"
    UNEXPLAINED = "Cause not named"
    STAGE = "Stage started early or twice"


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    text: str


def fault_of_write(write: CheckRun, judgement: Judgement, is_current: bool) -> Finding | None:
    if write.conclusion in _PASSES:
        if judgement.blocks:
            return Finding(Kind.UNEARNED, f"CI passed, but {judgement.blocks[0].text}")
    elif write.conclusion and is_current:
        if judgement.must_pass:
            return Finding(Kind.NEEDLESS, f"CI became {write.conclusion}, and should pass")
        if judgement.must_wait and write.conclusion != "action_required":
            text = f"CI became {write.conclusion}, but only {judgement.blocks[0].text}"
            return Finding(Kind.EARLY, text)
    return None


def fault_of_start(stage: Workflow, starts: int, acts: int, judgement: Judgement) -> Finding | None:
    """`starts` counts its dispatches on the commit, and `acts` what people did since the first."""
    if starts == 1 and (unpassed := sorted(judgement.blocked.intersection(stage.after))):
        return Finding(Kind.STAGE, f"{stage.file} started before {unpassed[0]} had passed")
    if starts > 1 + acts:
        return Finding(Kind.STAGE, f"{stage.file} started {starts} times")
    return None


def fault_at_rest(check: CheckRun | None, judgement: Judgement) -> Finding | None:
    if check is None:
        return Finding(Kind.NEEDLESS, "there is no CI check")
    shown = f"{check.title}\n{check.summary}".replace("\\", "").lower()
    if check.conclusion in _PASSES:
        if judgement.blocks:
            return Finding(Kind.UNEARNED, f"CI stays green, but {judgement.blocks[0].text}")
    elif judgement.must_pass:
        return Finding(Kind.NEEDLESS, f"CI stays {check.state}, and should pass")
    elif judgement.owed:
        return Finding(Kind.NEEDLESS, f"CI stays {check.state}, and {judgement.owed[0]} is not run")
    elif judgement.blocks:
        names = [name for block in judgement.blocks for name in block.names]
        names += re.findall(r"\w+\.yml", " ".join(judgement.doubts))
        if not any(name in shown for name in names):
            return Finding(Kind.UNEXPLAINED, f"CI does not say that {judgement.blocks[0].text}")
    for file in judgement.uncounted:
        if file not in shown:
            return Finding(Kind.UNEXPLAINED, f"CI does not say that {file} ran and does not count")
    return None
