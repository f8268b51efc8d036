"""The verdict, filed as a report on the commit. `check_runs` writes it to GitHub."""

from shunter import App, Call, Context, Pass, Refusal
from shunter.ci import fleet_messages, messages
from shunter.ci.inbox import Explain, HeadSeen, Override, Refresh, Retry, Start
from shunter.ci.rules.failover import stuck_runs, stuck_warning
from shunter.ci.rules.heads import check_override
from shunter.ci.rules.plan import held_back_as_draft, unplanned
from shunter.fleet.fleets import fallback_fleet
from shunter.markdown import text
from shunter.results.checks import OVERALL, OVERALL_FOR_SIDE_BRANCH, Check, Report
from shunter.results.summary import Blocker, CheckDetails, write_checks
from shunter.results.verdict import State
from shunter_handlers import cost, dashboard

app = App()

_MAX_REASON = 500


@app.command("override", usage="REASON", role="maintain")
async def override_command(call: Call, ctx: Context) -> None:
    """Passes `CI` for this commit; the check shows who and why"""
    if not call.rest:
        raise Refusal("An override needs a reason for the check to show: `/ci override REASON`.")
    await call.pull.override(call.rest[:_MAX_REASON])


@app.command("why", role="anyone")
async def why_command(call: Call, ctx: Context) -> None:
    """Explains the plan and the fleet"""
    await call.pull.explain()


@app.command("status", role="anyone")
async def status_command(call: Call, ctx: Context) -> None:
    """Refreshes the checks from GitHub"""
    await call.pull.refresh()


def override(ci: Pass, request: Override) -> None:
    check_override(request.origin, ci.test)
    ci.test.override = (request.who, request.reason)
    ci.audit("override", f"Overrode CI: {request.reason}", request.who)
    ci.reply(request.origin, "done")


def explain(ci: Pass, request: Explain | Refresh) -> None:
    is_status = isinstance(request, Refresh)
    ci.test.refreshes += is_status
    ci.audit("command", "Status" if is_status else "Why", request.who)
    ci.reply_later(request.origin, "status" if is_status else "why")


async def confirm(ci: Pass) -> None:
    """A lost webhook could hide a label or a run, so a green verdict is checked against the API."""
    if not ci.testing:
        return
    test, was_confirmed = ci.test, ci.test.confirmed
    test.confirmed = False
    if ci.must_read("change") or any(isinstance(each, Start | Retry) for each in ci.inbox):
        return
    if blocker_of(ci) is not None or ci.verdict.state is not State.PASSED:
        return
    if not was_confirmed and (ci.failed or not ci.is_due(test.confirm_after)):
        ci.wake_at(test.confirm_after)
        return
    if not was_confirmed:
        ci.require("change", "head", "reruns")
    test.confirmed = True


async def report(ci: Pass) -> None:
    state, lane = ci.state, ci.ctx.lane
    tested = {ci.test.head} if ci.testing else set()
    unread = {each.sha for each in ci.inbox if isinstance(each, HeadSeen)} - tested
    for sha in [sha for sha in state.reported_on if sha not in tested | unread]:
        await ci.storage.withdraw_report(sha, lane)
        state.reported_on.remove(sha)
    for sha in sorted(unread):
        await _hold_shared_head(ci, sha)
    if not ci.testing:
        await dashboard.close(ci)
        return
    test, change, verdict, details = ci.test, ci.change, ci.verdict, await details_of(ci)
    await _remember_report_on(ci, test.head)
    checks = write_checks(verdict, details)
    if test.findings is not None:
        checks.append(messages.validation_check(test.findings))
    jobless = any(each.state is State.PENDING and not each.tracked.jobs for each in verdict.results)
    filed = Report(
        str(lane),
        tuple(checks),
        gates=change.kind != "push",
        branch=change.source if change.is_pull else "",
        expects_jobs=jobless or test.inputs is None,
    )
    await ci.storage.file_report(test.head, lane, filed, lasting=change.is_pull)
    if test.concluded != checks[0].state.value:
        test.concluded = checks[0].state.value
        if checks[0].state is not State.PENDING:
            ci.audit("verdict", checks[0].title)
            ci.ctx.services.metrics.verdicts.labels(test.concluded).inc()
    await dashboard.update(ci, verdict, details, checks[0])


async def _remember_report_on(ci: Pass, sha: str) -> None:
    """Saved before the report is filed, so that a crash leaves none that is never withdrawn."""
    if sha not in ci.state.reported_on:
        ci.state.reported_on.append(sha)
        await ci.save()


async def _hold_shared_head(ci: Pass, sha: str) -> None:
    """Another's pass would show on this pull request too, while GitHub does not let us read it."""
    lane = ci.ctx.lane
    if not any(each.gates and each.lane != str(lane) for each in await ci.storage.reports(sha)):
        return
    await _remember_report_on(ci, sha)
    summary = "Shunter could not read this pull request yet, and will try again."
    check = Check(OVERALL, State.PENDING, messages.READING.title, summary)
    held = Report(str(lane), (check,), gates=True, expects_jobs=True)
    await ci.storage.file_report(sha, lane, held, lasting=False)


def blocker_of(ci: Pass) -> Blocker | None:
    """What keeps the commit from passing, apart from its runs."""
    test, inputs, plan = ci.test, ci.test.inputs, ci.plan
    if inputs is None:
        timed_out = ci.now >= max(test.began_at, test.commanded_at) + ci.config.timeout
        return messages.no_plan(ci.error_text, timed_out=timed_out)
    if not inputs.usable:
        return messages.broken_config(ci.config_problems)
    if inputs.fault:
        return Blocker(State.FAILED, "The config does not match the workflows", inputs.fault)
    causes = {wait.cause for each in plan.dispatched if (wait := ci.wait_for(each.workflow))}
    if "approval" in causes and ci.text_unapproved:
        return messages.edit_needs_approval(test.head)
    if "approval" in causes and test.strangers:
        return messages.needs_approval(test.head, test.strangers, inputs.github_changes)
    if "approval" in causes:  # nobody has been looked up yet
        return messages.no_plan(ci.error_text, timed_out=False)
    if "branch" in causes:
        return messages.refused_branch(ci.ref, test.branch_refusal)
    if "merge" in causes:
        return messages.no_test_merge(test, ci.config.timeout, ci.now)
    if held_back_as_draft(plan, inputs.matches):
        return messages.DRAFT
    if reason := unplanned(plan, ci.planned_config, ci.config, ci.change):
        return Blocker(State.PENDING, "Waiting for a workflow to be started", reason)
    all_disabled = any(test.disabled.values()) and not (ci.tracked or plan.left_out)
    if (inputs.no_tests or all_disabled) and not any(
        each.passed or not each.finished for each in ci.tracked
    ):
        return messages.no_tests(inputs.matches, ci.config)
    return None


async def details_of(ci: Pass) -> CheckDetails:
    change, test, plan, verdict = ci.change, ci.test, ci.plan, ci.verdict
    blocker, unread = blocker_of(ci), ci.must_read("change")
    if unread and test.override:
        blocker = messages.READING
    elif blocker is None and verdict.state is State.PASSED and not test.confirmed:
        blocker = messages.CONFIRMING
    on_side_branch = change.kind == "push" and change.branch != ci.ctx.repository.default_branch
    return CheckDetails(
        name=OVERALL_FOR_SIDE_BRANCH if on_side_branch else OVERALL,
        blocker=blocker,
        override=None if unread else test.override,
        warnings=await _warnings(ci),
        fleet=_fleet_lines(ci),
        left_out=messages.left_out_lines(change, test, plan, ci.config, verdict),
        takes_commands=change.is_pull,
        refreshes=test.refreshes,
        cost=await cost.line_for_check(ci),
    )


def _fleet_lines(ci: Pass) -> list[str]:
    test, lines = ci.test, fleet_messages.fleet_lines(ci.tracked, ci.test, ci.fleet)
    has_fleets = bool(test.choices or (test.inputs and test.inputs.rollout.experiments))
    if test.answered and test.strangers and not ci.cleared and has_fleets:
        lines.append(fleet_messages.unapproved_line(test.head))
    return lines


async def _warnings(ci: Pass) -> list[str]:
    test, runners, starved = ci.test, ci.config.runners, ci.health.labels(ci.now, "starved")
    if test.inputs is None:
        return []
    stuck = stuck_runs(ci.tracked, test, ci.health, ci.now) if starved else ()
    variable = await ci.fleet_storage.variable() if runners.variable else None
    warnings = [
        *(stuck_warning(each, test, fallback_fleet(runners), ci.fleet, starved) for each in stuck),
        *test.inputs.notes,
        text(variable.trouble) if variable else "",
        *messages.config_warnings(test.inputs, ci.config_problems, test),
    ]
    return list(filter(None, warnings))
