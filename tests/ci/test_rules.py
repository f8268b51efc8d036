"""The decisions of a pass, on plain values."""

import pytest
from msgspec.structs import replace

from shunter.ci.inbox import Denied, HeadSeen, Origin
from shunter.ci.once import send_once
from shunter.ci.rules import gate, heads, matching, plan, polling, trust
from shunter.ci.rules.conditions import event_context, job_roles
from shunter.ci.rules.dispatches import Match, match_run, next_search
from shunter.ci.state import Change, Dispatch, HeadTest, Rerun, UserCancel
from shunter.config import Config, parse_config
from shunter.github import RateLimited, Refused, Unavailable
from shunter.results.facts import Run
from shunter.workflows import Filters, parse_workflow
from shunter.workflows.graph import job_graph

READ, FORGED = "abcdef0" + "1" * 33, "abcdef0" + "2" * 33
PULL = Change(kind="pull_request", head=FORGED, branch="b", base="main", author="ada")
NONCE = "0123456789ab"


def head_test(**fields):
    return HeadTest(head=FORGED, base="main", began_at=100.0, head_since=50.0, **fields)


def approves(sha, earlier=(), at=60.0):
    try:
        trust.check_approval(sha, Origin("c", "maintainer", at), head_test(), [*earlier, FORGED])
    except Denied:
        return False
    return True


@pytest.mark.parametrize(
    ("sha", "counts"), [(READ[:7], False), (READ, False), (FORGED[:8], True), (FORGED, True)]
)
def test_a_prefix_that_an_earlier_head_shares_approves_nothing(sha, counts):
    assert approves(sha, earlier=[READ]) == counts


def test_a_prefix_does_not_approve_a_head_that_is_newer_than_the_comment():
    assert (approves(READ[:7], at=49.0), approves(READ[:7], at=51.0)) == (False, True)


def test_the_author_the_forks_owner_and_this_heads_pusher_must_be_trusted():
    seen = [HeadSeen(READ, "synchronize", "earlier"), HeadSeen(FORGED, "synchronize", "bot")]
    fork = replace(PULL, fork=True, head_repository="owner/fork")
    assert trust.people_behind(PULL, seen, []) == ("ada", "bot")
    assert trust.people_behind(fork, seen, []) == ("ada", "owner", "bot")
    assert not trust.is_cleared(head_test(vetted=("ada",)), ("ada", "bot"))


@pytest.mark.parametrize(
    ("fields", "cleared", "debounce", "wait"),
    [
        ({}, True, 0.0, None),
        ({"branch_refusal": "No"}, False, 0.0, gate.Wait("approval")),
        ({"user_cancels": {"ci.yml": UserCancel("ada")}}, True, 0.0, gate.Wait("cancelled")),
        ({"user_cancels": {"other.yml": UserCancel("ada")}}, True, 0.0, None),
        ({"branch_refusal": "No"}, True, 0.0, gate.Wait("branch")),
        ({}, True, 105.0, gate.Wait("pause", 105.0)),
        ({"merge_wait": "conflict", "merge_polled_at": 90.0}, True, 0.0, gate.Wait("merge", 3690)),
        ({"merge_wait": "stale", "merge_polled_at": 1e6}, True, 0.0, gate.Wait("merge")),
    ],
)
def test_the_gate_says_why_and_until_when(fields, cleared, debounce, wait):
    assert gate.wait_for("ci.yml", head_test(**fields), cleared, debounce, Config(), 100.0) == wait


def test_a_push_waits_longer_while_its_pusher_is_unknown():
    pushed, seen = head_test(pushed=True), HeadSeen(FORGED, "synchronize", "ada")
    assert gate.debounce(head_test(), None, Config()) == 0.0
    assert gate.debounce(pushed, seen, Config()) == 105.0
    assert gate.debounce(pushed, None, Config()) == 160.0


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        ({"title": "New", "labels": ("bug",), "draft": True}, ""),
        ({"head": READ}, "the head moved on to abcdef0"),
        ({"base": "release"}, "the base branch was changed"),
        ({"stack_base": "trunk"}, "the base branch was changed"),
        ({"open": False}, "the pull request was closed"),
    ],
)
def test_what_ends_a_test(after, cause):
    assert heads.why_test_ends(PULL, replace(PULL, **after)) == cause


def test_an_approval_survives_a_new_base_but_not_a_new_head_and_an_override_neither():
    ended = head_test(approved_by="mira", override=("mira", "why"))
    retargeted = heads.new_test(replace(PULL, base="release"), ended, [FORGED], 200.0)
    pushed = heads.new_test(replace(PULL, head=READ), ended, [FORGED], 200.0)
    assert (retargeted.approved_by, retargeted.override) == ("mira", None)
    assert (pushed.approved_by, pushed.pushed) == (None, True)


def run(number, nonce=NONCE, sha="good", conclusion=None):
    return Run(
        id=number,
        workflow="ci.yml",
        event="workflow_dispatch",
        head_sha=sha,
        status="completed" if conclusion else "queued",
        conclusion=conclusion,
        created_at=100.0,
        updated_at=100.0,
        title=f"ci [shunter:{nonce}]",
    )


@pytest.mark.parametrize(
    ("known", "runs", "match"),
    [
        (None, [run(1), run(2, "f" * 12)], Match(1, [], [])),
        (None, [run(1, sha="old")], Match(None, [1], [])),
        (1, [run(1), run(2)], Match(2, [], [1])),
        (1, [run(1, conclusion="success"), run(2)], Match(1, [], [2])),
        (2, [run(1), run(2, conclusion="cancelled")], Match(1, [], [2])),
        (1, [], Match(1, [], [])),
    ],
)
def test_a_dispatch_keeps_one_run_by_its_nonce(known, runs, match):
    dispatch = Dispatch(workflow="ci.yml", nonce=NONCE, requested_at=90.0, sends=1, run_id=known)
    assert match_run(dispatch, runs, "good") == match


def test_an_unanswered_dispatch_is_sent_again_only_after_a_search_past_the_grace_period():
    dispatch = Dispatch(workflow="ci.yml", nonce=NONCE, requested_at=0.0, sends=1, sent_at=0.0)
    while (when := next_search(dispatch, dispatch.polled_at)) is not None:
        assert not dispatch.unsent
        dispatch.polled_at = when
    assert (dispatch.unsent, dispatch.polled_at) == (True, 300.0)


@pytest.mark.parametrize(
    ("error", "sends"),
    [(Unavailable(502, ""), 1), (Refused(422, ""), 0), (RateLimited(429, "", 9.0), 0)],
)
async def test_a_write_is_on_disk_first_and_stays_recorded_if_it_may_have_acted(error, sends):
    record, saved = Rerun(run_id=1, attempt=1), []

    async def save():
        saved.append(record.sends)

    async def send():
        assert saved == [1]
        raise error

    with pytest.raises(type(error)):
        await send_once(record, 5.0, save=save, send=send)
    assert (record.sends, saved[-1]) == (sends, sends)


def test_a_skip_inside_another_repositorys_workflow_is_not_the_callers():
    call = "if: '!github.event.pull_request.draft', uses: o/r/.github/workflows/x.yml@v1"
    source = f"on: pull_request\njobs: {{b: {{{call}}}}}"
    github = event_context("pull_request", PULL, "example/project", "ada")
    graph = job_graph(parse_workflow(source, "ci.yml"), github=github, inputs={}, load={}.get)
    roles = job_roles(["b", "b / publish"], [(graph, graph)], left_draft=False)
    assert (roles["b"].due, roles["b / publish"].due) == (True, False)


def triggers(**events):
    return matching.WorkflowTriggers("", events, uncounted="so" * ("pull_request_target" in events))


@pytest.mark.parametrize(
    ("base", "waits"),
    [
        ([], False),
        ([triggers(pull_request=Filters(paths=("docs/**",))), triggers(push=Filters())], False),
        ([triggers(pull_request=Filters(types=("labeled",)))], False),
        ([triggers(pull_request=Filters(types=("labeled",)), push=Filters())], True),
        (
            [triggers(pull_request=Filters(types=("labeled",)), push=Filters(branches=("main",)))],
            False,
        ),
        ([triggers(pull_request=Filters(types=("closed",))), triggers(push=Filters())], True),
        ([triggers(pull_request_target=Filters())], True),
        ([triggers(schedule=Filters())], True),
    ],
)
def test_only_a_base_with_no_workflow_for_pull_requests_waits_for_others(base, waits):
    assert (
        matching.has_no_tests(Config(), {f"{n}.yml": each for n, each in enumerate(base)}) == waits
    )


@pytest.mark.parametrize(
    ("change", "paths", "planned"),
    [
        ({}, ["src/a.py"], ["ci.yml"]),
        ({}, ["docs/a.md"], []),
        ({"base": "release"}, ["src/a.py"], []),
        ({"base": "lower", "stack_base": "main"}, ["src/a.py"], ["ci.yml"]),
        ({"labels": ("GPU",)}, ["docs/a.md"], ["gpu.yml"]),
    ],
)
def test_the_plan_follows_filters_and_labels(change, paths, planned):
    config = parse_config(
        "workflows:\n"
        "  ci.yml: {on: {pull_request: {branches: [main], paths: ['src/**']}}}\n"
        "  gpu.yml: {on: {label: gpu}}\n"
    )
    change, base = replace(PULL, **change), dict.fromkeys(config.workflows, triggers())
    matches = matching.match_workflows(
        config, base, matching.Trigger(change, paths, all_paths=True)
    )
    result = plan.make_plan(matches, config, change, {}, draft=False)
    assert [each.workflow for each in result.dispatched] == planned


@pytest.mark.parametrize(
    ("message", "marker"),
    [("Fix [CI SKIP]", "[CI SKIP]"), ("Fix\n\nskip-checks: true", "skip-checks: true"), ("ci", "")],
)
def test_markers_that_skip_ci(message, marker):
    assert polling.skip_marker(message) == marker
