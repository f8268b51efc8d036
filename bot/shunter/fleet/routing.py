"""The routing job, by which a run that GitHub starts asks which runners to use.

Shunter answers in the text of a check run, which `shunter.migrate.routing_workflow` reads.
"""

import json
from collections.abc import Mapping

from msgspec import Struct

from shunter.fleet.fleets import Fleet
from shunter.workflows import Workflow
from shunter.workflows.calls import passed_inputs
from shunter.workflows.expressions import to_text

JOB_NAME = "shunter-route"
WORKFLOW_FILE = f"{JOB_NAME}.yml"
CHECK_NAME = "Shunter routing"

_MAX_TEXT = 65_535  # bytes, in a check run


class Question(Struct, frozen=True, omit_defaults=True, order=True):
    """The `check_experiments` and `opt_out_experiments` of a call, as they are written."""

    only: str = ""
    without: str = ""

    @property
    def eligible(self) -> tuple[str, ...]:
        return tuple(self.only.replace(",", " ").split())

    @property
    def opted_out(self) -> tuple[str, ...]:
        return tuple(self.without.replace(",", " ").split())


def is_routing_job(name: str) -> bool:
    """GitHub puts the names of the calling jobs first, and shows only those if it is skipped."""
    return name.rpartition(" / ")[2] == JOB_NAME


def calls_routing(uses: str) -> bool:
    return uses.partition("@")[0].endswith(f"/.github/workflows/{WORKFLOW_FILE}")


def questions_in(workflow: Workflow) -> tuple[Question, ...]:
    calls = (job for job in workflow.jobs.values() if calls_routing(to_text(job.get("uses"))))
    return tuple(
        Question(to_text(each.get("check_experiments")), to_text(each.get("opt_out_experiments")))
        for each in map(passed_inputs, calls)
    )


def scope_of(event: str, branch: str, number: int | None) -> str:
    """The check's `external_id`. One commit can be a pull request's head and a branch's tip."""
    return f"pull/{number}" if event == "pull_request" else f"{event}/{branch}"


def answer_text(fleets: Mapping[tuple[str, Question], Fleet]) -> str:
    """By workflow file and question. The empty file name answers for files that are not named.

    A table that does not fit is left out, and its jobs keep their own runners.
    """
    answers = {
        f"{file}|{question.only}|{question.without}": {"prefix": fleet.prefix}
        | ({"table": fleet.table_name} if fleet.table_name else {})
        for (file, question), fleet in fleets.items()
        if not file or fleet != fleets.get(("", question))
    }
    tables = {each.table_name: each.table.as_input() for each in fleets.values() if each.table_name}
    while True:
        text = json.dumps({"answers": answers, "tables": tables}, separators=(",", ":"))
        if len(text) <= _MAX_TEXT:
            return text
        (tables or answers).popitem()
