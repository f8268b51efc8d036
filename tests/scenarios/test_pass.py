"""An error belongs to its phase, an App can add steps, and handlers hear of what polling finds."""

import pytest

import shunter
from shunter.simulator import Rig
from tests.scenarios.project import (
    HOUR,
    JOBS,
    MINUTE,
    create,
    finished,
    native,
    say,
    sent,
    started,
    was_ever_green,
    watch,
)


@pytest.fixture
def app():
    return shunter.App.with_installed_handlers()


async def test_a_pass_that_is_retried_after_an_error_publishes_its_verdict(rig):
    repo = await watch(rig, {"tests.yml": native("Tests", JOBS, "[pull_request, merge_group]")})
    group = (await finished(rig, repo)).enqueue()
    await rig.advance(2 * MINUTE)
    fault = rig.github.faults.fail("GET */jobs", 500, times=1)
    await rig.run_until(lambda: group.runs[0].conclusion)
    await rig.advance(2 * MINUTE)
    assert (fault.hits, group.check().conclusion) == (1, "success")


async def test_a_cancel_that_keeps_failing_holds_up_no_dispatch(rig):
    pull = await started(rig, await create(rig))
    fault = rig.github.faults.fail("POST */cancel", 500, times=None)
    pull.push()
    await rig.advance(MINUTE)
    await say(rig, pull, "/ci run trunk")
    assert fault.hits and sent(pull) == ["pull.yml", "pull.yml", "trunk.yml"]


@pytest.mark.parametrize(
    ("failing", "ran"),
    [
        (None, "observe decide stop start report"),
        ("observe", "observe stop report"),
        ("decide", "observe decide stop report"),
        ("stop", "observe decide stop start report"),
    ],
)
async def test_own_steps_run_by_the_rules_of_their_phase(app, failing, ran):
    phases = {}

    def step(phase):
        async def run(ci):
            phases[phase] = ci.change.number
            if phase == failing:
                raise shunter.Unavailable(502, "Bad Gateway")

        return [run]

    app.steps(**{name: step(name) for name in ("observe", "decide", "stop", "start", "report")})
    async with Rig(app) as rig:
        pull = await started(rig, await create(rig))
        assert phases == dict.fromkeys(ran.split(), pull.number)
        assert sent(pull) == (["pull.yml"] if "start" in ran else [])


async def test_an_app_with_timers_of_its_own_gets_the_built_in_work():
    app = shunter.App()

    @app.on(shunter.Wake)
    async def timer(event, ctx):
        if event.action in ("pr", "commit"):
            await ctx.ci.reconcile()
        if event.action == "commit":
            await ctx.ci.publish()
        if event.action == "repo":
            for work in (ctx.ci.sweep, ctx.ci.watch_fleets, ctx.ci.keep_variable):
                await work()

    @app.on(shunter.PullRequestEvent)
    async def changed(event, ctx):
        ctx.ci.pull_changed(event.pull_request)

    async with Rig(app) as rig:
        repo = await create(rig)
        repo.set_duration("*", MINUTE)
        pull = repo.open_pull_request()
        await rig.advance(HOUR)
        assert (sent(pull), pull.check().conclusion) == (["pull.yml"], "success")


@pytest.mark.parametrize("webhook", ["on time", "late", "lost"])
async def test_a_handler_chains_one_run_to_another_whatever_the_webhook_does(app, webhook):
    @app.on(shunter.WorkflowRunEvent, "completed")
    async def then(event, ctx):
        if event.workflow_run.path.endswith("pull.yml"):
            await ctx.ci.pull().run("bench.yml", again=True)

    async with Rig(app) as rig:
        repo = await create(rig)
        repo.fail_jobs("linux-bench")
        if webhook == "late":
            rig.github.faults.delay_webhooks("workflow_run.completed", HOUR)
        elif webhook == "lost":
            rig.github.faults.drop_webhooks("workflow_run.completed")
        pull = repo.open_pull_request()
        await rig.advance(4 * HOUR)
        assert (sent(pull), was_ever_green(pull)) == (["pull.yml", "bench.yml"], False)


@pytest.mark.parametrize("lost", [False, True])
async def test_each_change_reaches_a_handler_once(app, lost):
    heard, webhooks = [], []

    @app.on(shunter.PullRequestEvent, "opened", "labeled")
    @app.on(shunter.WorkflowJobEvent, "completed")
    async def note(event, ctx):
        name = event.payload.get("workflow_job", {}).get("name", event.action)
        heard.append((name, event.polled))

    @app.on("pull_request", "labeled", polled=False)
    async def only_webhooks(event, ctx):
        webhooks.append(event.actor)

    async with Rig(app) as rig:
        repo = await watch(rig, {"tests.yml": native("Tests", JOBS)})
        if lost:
            rig.github.faults.drop_webhooks("*")
        pull = repo.open_pull_request()
        await rig.advance(HOUR)
        pull.label("bug")
        await rig.advance(HOUR)
    assert sorted(heard) == [(name, lost) for name in ("labeled", "opened", "test", "test-win")]
    assert webhooks == ([] if lost else ["maintainer"])
