"""What the runner determinator's jobs say about the rollout, to be carried into the config."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from shunter.migrate.repository import Reach
from shunter.migrate.routing_workflow import JOB_ID
from shunter.migrate.sources import Source
from shunter.workflows.calls import passed_inputs
from shunter.workflows.expressions import to_text
from shunter.yamldoc import YamlMap

# What PyTorch's determinator has built in, for when its source is not in the checkout.
_ISSUE_REPOSITORY = "pytorch/test-infra"
_ISSUE_NUMBER = "5132"
_OPT_OUT_LABEL = "no-runner-experiments"
_SOURCES = (".github/workflows/_runner-determinator.yml", ".github/scripts/runner_determinator.py")
_META_PREFIX = re.compile(r"""["']mt-["']""")


@dataclass(frozen=True, slots=True)
class Question:
    """What one job asks the determinator. An empty `issue` is the determinator's default."""

    eligible: tuple[str, ...] = ()
    opt_out: tuple[str, ...] = ()
    issue: str = ""

    @classmethod
    def of(cls, job: YamlMap) -> "Question":
        passed = passed_inputs(job)
        return cls(
            _names(passed.get("check_experiments")),
            _names(passed.get("opt_out_experiments")),
            to_text(passed.get("issue_number")).strip(),
        )


def questions(reach: Reach) -> Iterator[tuple[Source, YamlMap, Question]]:
    """The routing job that `migrate` adds for tables asks nothing of a rollout."""
    for source in reach.sources.values():
        for job_id, job in source.determinators.items():
            if job_id != JOB_ID or job.get("with"):
                yield source, job, Question.of(job)


def can_drop_in(source: Source, job_id: str, rollout_issue: str) -> bool:
    """Whether the routing job gives all that this call of the determinator is asked for."""
    question = Question.of(source.jobs[job_id])
    other_output = rf"\b(?:needs|jobs)\.{re.escape(job_id)}\.outputs\.(?!label-type\b)"
    if "${{" in repr(question) or re.search(other_output, source.text, re.IGNORECASE):
        return False
    return question.issue in ("", rollout_issue)


def combined_question(reach: Reach) -> Question | None:
    """The one question that Shunter answers for the whole run. An opt-out anywhere counts."""
    asked = [question for _, _, question in questions(reach)]
    if not asked:
        return None
    opt_out = sorted({name for question in asked for name in question.opt_out})
    return Question(asked[0].eligible, tuple(opt_out), asked[0].issue)


class Determinator:
    """The determinator's built-in settings, from its source if the checkout has that."""

    def __init__(self, read: Callable[[str], str | None], workflow_texts: list[str]) -> None:
        self._source = "\n".join(read(path) or "" for path in _SOURCES).strip()
        # Later versions answer `mt-` when no experiment is on, and join with `-`.
        texts = [self._source, *workflow_texts]
        self.uses_meta_prefix = any(_META_PREFIX.search(text) for text in texts)

    def rollout(self, question: Question) -> str:
        repository = self._find(r'"--github-issue-repo",[^)]*?default="([\w./-]+)"')
        number = question.issue or self._find(r"issue_number:\s[^{]{0,200}?default: *\W?(\d+)")
        return f"{repository or _ISSUE_REPOSITORY}#{number or _ISSUE_NUMBER}"

    @property
    def opt_out_label(self) -> str | None:
        return self._find(r'OPT_OUT_LABEL = "([^"]+)"') if self._source else _OPT_OUT_LABEL

    def _find(self, pattern: str) -> str | None:
        found = re.search(pattern, self._source)
        return found[1] if found else None


def _names(written: object) -> tuple[str, ...]:
    return tuple(sorted({name.strip() for name in to_text(written).split(",")} - {""}))
