"""The jobs of a workflow as the verdict needs them, and the way from a job's name to its node."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace as changed

from shunter.budget import OverBudget, limit, spend
from shunter.workflows.name_patterns import MAX_NAME, fit

_MAX_FIND_STEPS = 100_000


class Node(msgspec.Struct, frozen=True, omit_defaults=True):
    """One job as it is written. None means that only the run knows, or that its legs differ."""

    key: str  # job ids from the top: `caller/callee`
    needs: frozenset[str] = frozenset()  # all that it waits for, directly or not
    runs: bool | None = None  # by its conditions and its callers', if nothing fails
    reads: frozenset[str] = frozenset()  # see `pull_reads.facts_in`
    continue_on_error: bool | None = False
    summary: bool = False  # it only repeats the results of the jobs that it needs
    waits_for_checks: bool = False
    is_call: bool = False  # it has nodes below it, and GitHub lists it only if it never started
    is_remote: bool = False  # it calls another repository, and stands for all the jobs there
    other_keys: frozenset[str] = frozenset()  # from `find`: further jobs that have this name


class Name(msgspec.Struct, frozen=True, array_like=True):
    """A name that a job can have, and what holds for the matrix leg of that name."""

    pattern: str
    key: str
    runs: bool | None
    continue_on_error: bool | None
    evaluated: bool  # otherwise its expressions stand for any text


class JobGraph(msgspec.Struct, frozen=True):
    """`nodes` are by key, each after those that it needs."""

    nodes: dict[str, Node]
    names: tuple[Name, ...]

    def find(self, job_name: str) -> Node | None:
        """The job that GitHub's API shows under this name.

        The pattern that spells out most of the name wins. Those that tie are merged.
        """
        job_name = job_name.strip()[:MAX_NAME]
        ranked = defaultdict(list)
        try:
            with limit(_MAX_FIND_STEPS):
                for name in self.names:
                    if (score := fit(name.pattern, job_name)) is not None:
                        ranked[score, name.evaluated].append(name)
                if not ranked:
                    return None
                return merged(
                    changed(self.nodes[n.key], runs=n.runs, continue_on_error=n.continue_on_error)
                    for n in ranked[max(ranked)]
                )
        except OverBudget:
            return None


def merged(nodes: Iterable[Node]) -> Node:
    """What is safe to say of a job that may be any of these."""
    first, *others = every = list(dict.fromkeys(nodes))
    if not others:
        return first
    spend(sum(5 + len(node.needs) // 8 for node in every))
    return Node(
        first.key,
        needs=frozenset().union(*(node.needs for node in every)),
        runs=agreed(node.runs for node in every),
        reads=frozenset().union(*(node.reads for node in every)),
        continue_on_error=agreed(node.continue_on_error for node in every),
        summary=all(node.summary for node in every),
        waits_for_checks=all(node.waits_for_checks for node in every),
        is_call=all(node.is_call for node in every),
        is_remote=any(node.is_remote for node in every),
        other_keys=frozenset(node.key for node in others) - {first.key},
    )


def agreed(answers: Iterable[bool | None]) -> bool | None:
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None
