"""The ids and SHAs of a simulated GitHub, by labels that do not depend on how it makes them."""

import re
from collections import Counter


def identifiers(repos):
    found = {}
    for index, repo in enumerate(repos):
        seen = Counter()
        for label, value in _labelled(repo):
            seen[label] += 1
            found[f"{index}: {label} #{seen[label]}"] = str(value)
    return found


def _labelled(repo):
    state = repo._repo
    yield "repository", repo.id
    if state.installation:
        yield "installation", state.installation.id
    for commit in state.git.commits.values():
        yield f"commit by {commit.author} at {commit.at:.0f}", commit.sha
        yield f"tree by {commit.author} at {commit.at:.0f}", commit.tree
    for issue in state.issues.values():
        for comment in issue.comments:
            yield f"comment on {issue.number}", comment.id
    for check in state.checks.values():
        yield f"check {check.name}", check.id
    for path, workflow in state.workflows.items():
        yield f"workflow {path}", workflow.id
    for run in repo.runs:
        label = f"{run.workflow} on {re.sub('[0-9a-f]{40}', 'SHA', run.branch)}"
        yield label, run.id
        for job in run.all_jobs:
            yield f"job {job.name} in {label}", job.id
