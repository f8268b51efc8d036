"""From GitHub's JSON to Shunter's own values."""

from datetime import datetime

from shunter.ci.state import Change
from shunter.github import models
from shunter.results.facts import Job, Run

_MAX_NAME = 300  # a fork's workflow can give a job or a step a name of any length
_MAX_LABELS = 100


def change_from(pull: models.PullRequest) -> Change:
    return Change(
        kind="pull_request",
        head=pull.head.sha,
        branch=pull.head.ref,
        base=pull.base.ref,
        open=pull.state == "open",
        merged=pull.merged,
        number=pull.number,
        title=pull.title,
        body=pull.body or "",
        url=pull.html_url,
        author=pull.author,
        draft=pull.draft,
        labels=tuple(sorted(label.name for label in pull.labels)),
        fork=pull.from_fork,
        head_repository=pull.head.repo.full_name if pull.head.repo else "",
        head_repository_id=pull.head.repo.id if pull.head.repo else None,
        base_sha=pull.base.sha,
        stack_base="" if pull.target.ref == pull.base.ref else pull.target.ref,
        mergeable=pull.mergeable,
        test_merge=pull.merge_commit_sha,
        changed_files=pull.changed_files,
        updated_at=pull.updated_at.timestamp(),
    )


def run_from(run: models.WorkflowRun) -> Run:
    commit = (run.head_commit if run.event == "push" else None) or models.HeadCommit()
    return Run(
        id=run.id,
        workflow=run.path.partition("@")[0].rpartition("/")[2],
        event=run.event,
        head_sha=run.head_sha,
        status=run.status or "queued",
        created_at=run.created_at.timestamp(),
        updated_at=run.updated_at.timestamp(),
        conclusion=run.conclusion,
        attempt=run.run_attempt,
        branch=run.head_branch or "",
        head_repository_id=run.head_repository.id if run.head_repository else None,
        title=run.display_title,
        url=run.html_url,
        by_app=run.actor is not None and run.actor.is_bot,
        started_at=_seconds(run.run_started_at),
        triggered_by=run.triggering_actor.login if run.triggering_actor else "",
        commit_title=commit.message.partition("\n")[0][:_MAX_NAME],
        commit_author=((commit.author and commit.author.name) or "")[:_MAX_NAME],
        actor=run.actor.login if run.actor else "",
        ruleset_id=run.workflow_id if run.required_by_ruleset else 0,
    )


def job_from(job: models.WorkflowJob) -> Job:
    failed_steps = (step.name for step in job.steps if step.conclusion in ("failure", "timed_out"))
    check_id = job.check_run_url.rpartition("/")[2]
    return Job(
        id=job.id,
        run_id=job.run_id,
        name=job.name[:_MAX_NAME],
        status=job.status,
        conclusion=job.conclusion,
        attempt=job.run_attempt,
        labels=tuple(label[:_MAX_NAME] for label in job.labels[:_MAX_LABELS]),
        url=job.html_url or "",
        check_id=int(check_id) if check_id.isdecimal() else None,
        runner_group=(job.runner_group_name or "")[:100],
        had_runner=bool(job.runner_name),
        failed_step=next(failed_steps, "")[:_MAX_NAME],
        created_at=_seconds(job.created_at),
        started_at=_seconds(job.started_at),
        completed_at=_seconds(job.completed_at),
    )


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
