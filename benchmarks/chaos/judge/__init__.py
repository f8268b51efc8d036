"""Judges a finished run by what GitHub saw. It imports nothing of the bot and reads no store."""

from benchmarks.chaos.judge import (
    branches,
    duplicates,
    events,
    fleets,
    leftovers,
    stages,
    trust,
    verdicts,
)
from benchmarks.chaos.judge.findings import Finding, Kind
from benchmarks.chaos.record import Record

__all__ = ["Finding", "Kind", "judge"]

_RULES = {
    Kind.LOST: (
        events.untested_heads,
        events.unanswered_commands,
        events.idle_commands,
        branches.unjudged_groups,
        fleets.stranded_runs,
    ),
    Kind.DUPLICATE: (
        duplicates.surplus_runs,
        duplicates.surplus_reruns,
        duplicates.surplus_replies,
        branches.surplus_runs,
    ),
    Kind.WRONG_VERDICT: (
        verdicts.wrong_final_verdict,
        verdicts.wrong_platforms,
        branches.needless_ejections,
        branches.wrong_trunk_verdict,
    ),
    Kind.WRONGLY_GREEN: (verdicts.unearned_passes, branches.unearned_passes),
    Kind.UNAPPROVED: (trust.unapproved_commits,),
    Kind.EARLY: (stages.early_starts,),
    Kind.STUCK: (leftovers.open_checks,),
    Kind.LEFT_OVER: (leftovers.stray_branches, leftovers.unwanted_runs),
}


def judge(record: Record) -> list[Finding]:
    return [
        Finding(kind, number, text)
        for number, story in sorted(record.stories.items())
        for kind, rules in _RULES.items()
        for rule in rules
        for text in rule(record, story)
    ]
