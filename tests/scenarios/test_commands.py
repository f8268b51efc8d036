import pytest

from shunter import Lane
from shunter.ci.storage import Storage
from tests.scenarios.project import (
    CONFIG,
    DONE,
    MINUTE,
    REFUSED,
    config,
    create,
    finished,
    say,
    sent,
    started,
    states,
    was_ever_green,
)


async def test_quoted_commands_run_nothing(rig):
    pull = await started(rig, await create(rig))
    for body in [
        "```\n/ci run trunk\n```",
        "~~~\n/ci run trunk\n~~~",
        "```\n/ci run trunk",
        "`/ci run trunk`",
        "    /ci run trunk",
        "> /ci run trunk",
        "<!--\n/ci run trunk\n-->",
    ]:
        assert (await say(rig, pull, body)).reacted == []
    assert sent(pull) == ["pull.yml"]


@pytest.mark.parametrize(
    ("body", "added"),
    [
        ("/ci run trunk\r\n/ci run bench.yml\r\n", ["trunk.yml", "bench.yml"]),
        ("/ci run trunk\nThis needs the Macs.", ["trunk.yml"]),
        ("/ci run *runk* *ench*", ["trunk.yml", "bench.yml"]),
        ("/CI Run Benchmarks", ["bench.yml"]),
    ],
)
async def test_run_starts_workflows_that_then_count(rig, body, added):
    repo = await create(rig)
    pull = await finished(rig, repo)
    repo.fail_jobs()
    comment = await say(rig, pull, body)
    assert (sent(pull)[1:], comment.reacted, pull.replies) == (added, DONE, [])
    await rig.finish()
    assert pull.check().conclusion == "failure"
    pull.push()
    await rig.advance(MINUTE)
    assert sent(pull)[1 + len(added) :] == ["pull.yml"]


async def test_run_sets_only_the_inputs_that_the_config_opens(rig):
    pull = await started(rig, await create(rig))
    assert (await say(rig, pull, "/ci run bench token=x")).reacted == REFUSED
    assert (await say(rig, pull, "/ci run bench label-type=x")).reacted == REFUSED
    await say(rig, pull, '/ci run bench suite="a ${{ b }}"')
    assert [each.inputs.get("suite") for each in pull.dispatches] == [None, "a ${{ b }}"]
    assert "Open to commands: `suite`" in pull.replies[0]


async def test_a_bare_run_starts_what_has_not_passed_and_nothing_twice(rig):
    repo = await create(rig)
    repo.fail_jobs("macos-*", times=1)
    pull = await started(rig, repo, labels=["ciflow/trunk"])
    assert (await say(rig, pull, "/ci run")).reacted == REFUSED
    await rig.finish()
    await say(rig, pull, "/ci run")
    await rig.finish()
    assert (sent(pull)[2:], pull.check().conclusion) == (["trunk.yml"], "success")


async def test_the_success_reaction_waits_until_it_really_happened(rig):
    repo = await create(rig)
    pull = await started(rig, repo)
    rig.github.faults.fail("POST */dispatches")
    late = await say(rig, pull, "/ci run trunk")
    assert late.reacted == ["eyes"]
    await rig.advance(10 * MINUTE)
    assert late.reacted == DONE

    repo.disable_workflow("bench.yml")
    assert (await say(rig, pull, "/ci run bench")).reacted == REFUSED
    assert "disabled workflow" in pull.replies[0]


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ("/ci retyr", "Did you mean `/ci retry [NAME…]`?"),
        ("/ci run trunc", "Did you mean `/ci run trunk.yml`?"),
        ("/ci override", "`/ci override REASON`"),
        ("/ci approve", "To let it run, comment `/ci approve "),
        ("/ci status\n" * 11, "may hold 10 commands"),
    ],
)
async def test_a_mistake_gets_one_reply_with_the_nearest_valid_form(rig, body, reply):
    pull = await started(rig, await create(rig))
    assert (await say(rig, pull, body)).reacted == REFUSED
    assert len(pull.replies) == 1
    assert reply in pull.replies[0]


async def test_replies_neither_ping_nor_run_what_a_user_wrote(rig):
    pull = await started(rig, await create(rig))
    await say(rig, pull, '/ci run "@admin `x` /ci override <b>"')
    await say(rig, pull, "/ci @admin")
    assert len(pull.replies) == 2
    for reply in pull.replies:
        assert "@admin" not in reply
        assert not any(line.startswith("/") for line in reply.splitlines())


@pytest.mark.parametrize("acted", [True, False])
async def test_a_reply_is_posted_once_whatever_github_answers(rig, acted):
    pull = await started(rig, await create(rig))
    rig.github.faults.fail("POST */issues/1/comments", after=acted)
    rig.github.faults.repeat_webhooks("issue_comment")
    await say(rig, pull, "/ci why")
    await rig.advance(5 * MINUTE)
    assert len(pull.replies) == 1


async def test_edited_comments_and_bots_are_ignored_unless_the_bot_is_trusted(rig):
    repo = await create(rig, "trust: {users: ['friend[bot]']}")
    pull = await started(rig, repo)
    repo.edit_comment(await say(rig, pull, "Looks fine"), "/ci run trunk")
    assert (await say(rig, pull, "/ci help", by="other[bot]")).reacted == []
    assert (await say(rig, pull, "/ci run bench", by="friend[bot]")).reacted == DONE
    assert sent(pull) == ["pull.yml", "bench.yml"]


async def test_write_access_counts_whatever_the_association_and_read_does_not(rig):
    repo = await create(rig)
    repo.set_role("private-member", "write")
    pull = await started(rig, repo)
    assert (await say(rig, pull, "/ci run trunk", by="passer-by")).reacted == REFUSED
    assert "needs write access" in pull.replies[0]
    assert sent(pull) == ["pull.yml"]
    assert (await say(rig, pull, "/ci run trunk", by="private-member")).reacted == DONE


async def test_roles_and_aliases_come_from_the_config(rig):
    repo = await create(rig, "commands: {roles: {run: triage}, aliases: {/test: run}}")
    repo.set_role("sorter", "triage")
    pull = await started(rig, repo)
    await say(rig, pull, "/test trunk", by="sorter")
    await say(rig, pull, "/ci help", by="passer-by")
    assert sent(pull) == ["pull.yml", "trunk.yml"]
    assert "triage access" in pull.replies[0]
    assert "`/test` for `/ci run`" in pull.replies[0]


async def test_cancel_stops_the_runs_and_ci_does_not_pass_until_a_retry(rig):
    repo = await create(rig)
    pull = await started(rig, repo, labels=["ciflow/trunk"])
    assert (await say(rig, pull, "/ci cancel trunk", by="passer-by")).reacted == REFUSED
    assert (await say(rig, pull, "/ci cancel trunk", by="author")).reacted == DONE
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["success", "cancelled"], "cancelled")
    assert "cancelled by author" in pull.check().summary
    await say(rig, pull, "/ci retry")
    await rig.finish()
    assert (states(pull), pull.check().conclusion) == (["success", "success"], "success")


async def test_a_cancel_that_comes_before_the_dispatch_prevents_it(rig):
    repo = await create(rig)
    pull = repo.open_pull_request()
    pull.comment("/ci cancel")
    await rig.finish()
    assert (sent(pull), pull.check().conclusion) == ([], "cancelled")


async def test_an_override_passes_this_commit_only_and_shows_who_and_why(rig):
    repo = await create(rig)
    repo.fail_jobs("win-*")
    pull = await finished(rig, repo)
    assert (await say(rig, pull, "/ci override trust me", by="author")).reacted == REFUSED
    assert (await say(rig, pull, "/ci override The fleet is down, see @ops")).reacted == DONE
    check = pull.check()
    assert (check.conclusion, check.title) == ("success", "Overridden by maintainer")
    assert "The fleet is down" in check.summary
    assert pull.verdicts["CI / windows"] == "failure"
    pull.push()
    await rig.finish()
    assert not was_ever_green(pull)


@pytest.mark.parametrize("pause", [0, 20])
async def test_an_override_does_not_carry_over_to_a_push_that_overtakes_it(rig, pause):
    repo = await create(rig)
    repo.fail_jobs("win-*")
    pull = await finished(rig, repo)
    rig.github.faults.delay_webhooks("issue_comment", MINUTE, times=1)
    comment = pull.comment("/ci override known failure")
    await rig.advance(pause)
    pull.push()
    await rig.finish()
    assert (comment.reacted, was_ever_green(pull)) == (REFUSED, False)


async def test_why_explains_plan_and_fleet(rig):
    pull = await started(rig, await create(rig), author="mira")
    await say(rig, pull, "/ci why", by="passer-by")
    assert "mira opted in" in pull.replies[0]
    assert "the label `ciflow/trunk` would start it" in pull.replies[0]


async def test_status_refreshes_from_github(rig):
    repo = await create(rig)
    repo.set_duration("*", MINUTE)
    pull = await started(rig, repo)
    rig.github.faults.drop_webhooks("workflow_*")
    await rig.run_until(lambda: states(pull) == ["success"])
    pull.comment("/ci status", by="passer-by")
    await rig.settle()
    assert pull.check().conclusion == "success"
    assert "4 jobs passed" in pull.replies[0]


async def test_people_without_write_access_are_rate_limited(rig):
    pull = await started(rig, await create(rig))
    for _ in range(9):
        await say(rig, pull, "/ci help", by="passer-by")
    assert len(pull.replies) == 6
    assert "the limit" in pull.replies[-1]
    await rig.advance(10 * MINUTE)
    assert (await say(rig, pull, "/ci help", by="passer-by")).reacted == DONE


async def test_a_command_on_a_closed_pull_request_is_refused(rig):
    pull = await started(rig, await create(rig))
    pull.close()
    assert (await say(rig, pull, "/ci run trunk")).reacted == REFUSED
    assert sent(pull) == ["pull.yml"]


@pytest.mark.parametrize("state", ["draft", "broken"])
async def test_a_bare_run_does_not_claim_that_everything_passed(rig, state):
    repo = await create(rig, "drafts: false" if state == "draft" else "drafts: maybe")
    pull = await started(rig, repo, draft=True)
    await say(rig, pull, "/ci run")
    assert "nothing to start yet" in pull.replies[0]


async def test_run_knows_a_workflow_that_the_config_has_gained(rig):
    repo = await create(rig, plan="workflows:\n  pull.yml: {on: pull_request}\n")
    pull = await finished(rig, repo)
    repo.commit({CONFIG: config()})
    await rig.advance(10)
    await say(rig, pull, "/ci run trunk")
    assert "the config gained it after" in pull.replies[0]


async def test_the_audit_trail_has_refused_commands_too(rig):
    repo = await create(rig)
    pull = await started(rig, repo, fork=True)
    await say(rig, pull, "/ci override mine", by="contributor")
    await say(rig, pull, f"/ci approve {pull.head}")
    await say(rig, pull, "/ci why", by="passer-by")
    trail = await Storage(rig.server.store, repo.id).audit(Lane.of_pull(repo.id, pull.number))
    assert [(each.actor, each.text) for each in trail if each.actor] == [
        ("contributor", "Refused /ci override mine"),
        ("maintainer", f"Approved {pull.head}"),
        ("passer-by", "Why"),
    ]
