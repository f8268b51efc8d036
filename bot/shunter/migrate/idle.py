"""Pull requests for which a workflow skips every job."""

import re

from shunter.migrate.repository import Reach
from shunter.migrate.routing_workflow import PATH
from shunter.migrate.scenarios import pull_request_where
from shunter.problems import InputError
from shunter.workflows import expand
from shunter.workflows.expressions import Partial

# An earlier migration may have rewritten it in a shared file.
_DRAFT = re.compile(r"(pull_request|\))(\.draft\b|\['draft'\])", re.IGNORECASE)


def skips_drafts(reach: Reach) -> bool:
    reads_draft = any(_DRAFT.search(source.text) for source in reach.sources.values())
    return reads_draft and _skips_everything(reach, draft=True)


def needs_label(reach: Reach) -> bool:
    """Raises `InputError` if GitHub could not even set the run up."""
    return _skips_everything(reach, labels=[])


def _skips_everything(reach: Reach, **known: object) -> bool:
    github = pull_request_where(**known)
    run = expand(reach.workflow, github=github, inputs={}, load=reach.load, vars=Partial("vars"))
    if errors := [job.error for job in run.jobs if job.error]:
        raise InputError(*errors)
    return all(job.skipped or job.is_determinator or job.path == PATH for job in run.jobs)
