"""An outsider's text buys bounded work. Work is counted in lines of Python run, never timed."""

import random
import sys
from contextlib import contextmanager, suppress

import pytest

from shunter import budget, globs
from shunter.commands import parse_commands
from shunter.problems import InputError, nearest
from shunter.runners import parse_rollout
from shunter.validate import check_repository, repository
from shunter.workflows import Filters, expand, parse_workflow
from shunter.workflows.expressions import parse_template
from shunter.workflows.graph import job_graph
from shunter.yamldoc import load_yaml
from tests import hostile

LINES_PER_STEP = 20


@contextmanager
def at_most(lines):
    """Counts apart from the budget, so that a loop that forgets to spend is caught."""
    left = lines

    def count(frame, event, arg):
        nonlocal left
        left -= 1
        if left < 0:
            pytest.fail(f"more than {lines:,} lines ran")
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(before)


def test_steps_count_for_every_enclosing_limit():
    with budget.limit(100) as outer:
        with pytest.raises(budget.OverBudget), budget.limit(10):
            budget.spend(11)
        assert outer.spent == 11
    with pytest.raises(budget.OverBudget), budget.limit(20):
        with suppress(budget.OverBudget), budget.limit(1000):
            budget.spend(21)
        pytest.fail("an inner handler hid the outer limit")


def test_a_text_costs_the_same_whether_or_not_it_was_seen_before():
    costs = []
    for repeats in (1, 1, 5):
        with budget.limit(1000) as meter:
            for _ in range(repeats):
                parse_template("${{ never.seen || before }}")
        costs.append(meter.spent)
    assert costs[0] == costs[1] == costs[2] > 0


@pytest.mark.parametrize("kind", hostile.REPOSITORIES)
def test_checking_a_repository_stops_at_its_limit(kind, monkeypatch):
    steps = 40_000
    monkeypatch.setattr(repository, "MAX_STEPS", steps)
    files = hostile.repository(kind, random.Random(kind).randint(150, 250))
    with at_most(LINES_PER_STEP * steps):
        problems = check_repository(files)
    stopped = [each for each in problems if "The check stopped here" in each.cause]
    assert [each.severity for each in stopped] == ["error"]


@pytest.mark.parametrize("kind", ["calls", "needs", "include", "long expression", "summaries"])
def test_a_job_graph_spends_steps_on_all_its_work(kind):
    files = hostile.repository(kind, random.Random(kind).randint(150, 250))
    del files[hostile.CONFIG_PATH]
    workflows = {path: parse_workflow(source, path) for path, source in files.items()}
    steps = 40_000
    with pytest.raises(budget.OverBudget), at_most(LINES_PER_STEP * steps), budget.limit(steps):
        job_graph(workflows[hostile.WORKFLOW], github={}, inputs={}, load=workflows.get)


def test_an_expansion_that_asks_too_much_is_refused():
    workflow = parse_workflow(hostile.REPOSITORIES["numbers"](400), hostile.WORKFLOW)
    with pytest.raises(InputError, match=r"ci\.yml: This takes more than 1,200,000 steps"):
        expand(workflow, github={}, inputs={}, load={}.get)


def test_tag_directives_are_refused_before_libyaml_sees_them():
    with pytest.raises(InputError, match=r"f:2: A `%TAG` line"):
        load_yaml("# x\n%TAG !a! b\n---\na: b", "f")
    assert load_yaml("a: echo %TAG%", "f") == {"a": "echo %TAG%"}


def repeated(rng, pieces, length):
    """A short random unit over and over, which is what makes parsers quadratic."""
    unit = "".join(rng.choices(pieces, k=rng.randint(1, 3)))
    return (unit * length)[:length]


@pytest.mark.parametrize("seed", range(10))
def test_patterns_and_suggestions_take_linear_work(seed):
    rng = random.Random(seed)
    pattern = repeated(rng, ["[", "*", "a", "?", "[!", "[\x01-\uffff]", "]"], 1000)
    filter_pattern = repeated(rng, ["**/", "*", "a", "a?", "a+", "**"], 996).rstrip("?+")
    text = repeated(rng, ["a", "a/", "[", "ab"], 1000)
    with at_most(100 * (len(pattern) + len(text))):
        globs.matches(pattern, text)
        globs.matches(pattern * 65, text)
        Filters(paths=(filter_pattern,)).admits_paths([text])
    with at_most(10 * 100 * 20):
        nearest(text[:100], [text[shift : shift + 100] for shift in range(20)])


@pytest.mark.parametrize("seed", range(4))
def test_a_comment_takes_bounded_work(seed):
    pieces = ["[", "![", "](", "`", "<a ", "<!--", '"', "\n", "> ", "- ", "[a]: b\n", "\\"]
    body = "/ci cancel " + repeated(random.Random(seed), pieces, 8000)
    with at_most(4_000_000):
        parse_commands(body)


def test_a_rollout_of_aliases_is_refused():
    names = hostile.joined("a", 20_000, ",")
    rows = hostile.joined("  e#: {workflows: *w}\n", 400, "")
    rollout = parse_rollout(f"experiments:\n  e: {{workflows: &w '{names}'}}\n{rows}---\n")
    assert not rollout.readable
    assert "steps" in rollout.warnings[0]
