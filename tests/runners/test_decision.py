import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.runners import (
    Choice,
    Experiment,
    Naming,
    Request,
    Rollout,
    Ruling,
    choices_from_labels,
    decide,
    draw,
    parse_rollout,
)

LABELS = {"runner/lf": "lf", "runner/default": "-lf", "runner/tiny": "tiny", "plain": "none"}


def rollout(users="", **percentages):
    settings = "".join(f"  {name}: {{rollout_perc: {n}}}\n" for name, n in percentages.items())
    return parse_rollout(f"experiments:\n{settings}---\n{users}")


def labelled(*labels, **fields):
    return Request(author="mira", choices=choices_from_labels(labels, LABELS), **fields)


def prefixes(rollout, count=2000, **fields):
    requests = (Request("a/b", pr, **fields) for pr in range(count))
    return [decide(rollout, request).label_type for request in requests]


def test_the_draw_is_the_same_in_every_release():
    assert draw("pytorch/pytorch", 4711, "lf") == pytest.approx(87.581826)
    assert draw("PyTorch/PyTorch", 4711, "lf") == draw("pytorch/pytorch", 4711, "lf")


@pytest.mark.parametrize("percent", [0.5, 25, 90])
def test_the_share_of_pull_requests_follows_the_percentage(percent):
    share = prefixes(rollout(lf=percent), 5000).count("lf.") / 50
    assert share == pytest.approx(percent, abs=min(percent / 2, 2))


def test_experiments_are_drawn_independently():
    assert prefixes(rollout(lf=50, gpu2=50)).count("lf.gpu2.") == pytest.approx(500, abs=60)


@given(st.integers(1, 10**7), st.floats(0, 100), st.floats(0, 100))
def test_raising_a_percentage_only_adds_pull_requests(pr, one, other):
    none, low, high, everyone = (
        set(decide(Rollout((Experiment("lf", percent),)), Request("a/b", pr)).experiments)
        for percent in sorted((0, one, other, 100))
    )
    assert set() == none <= low <= high <= everyone == {"lf"}


def test_a_lost_personal_draw_is_final_and_the_lowest_percentage_counts():
    text = rollout("@mira,lf:10,lf:100\n@tom,lf:60", lf=100)
    assert prefixes(text, author="mira", actor="tom") == prefixes(rollout(lf=10))


def test_a_label_outranks_user_lines_and_percentages():
    decision = decide(rollout("@mira,-lf", lf=0), labelled("Runner/LF"))
    assert (decision.label_type, decision.chosen) == ("lf.", True)
    assert decision.reasons == ("lf is on: the label runner/lf asks for it.",)


@pytest.mark.parametrize("other", ["runner/default", "plain"])
def test_opting_out_wins_between_labels(other):
    decision = decide(rollout("@mira,lf", lf=100), labelled("runner/lf", other))
    assert (decision.label_type, decision.chosen) == ("", True)


@pytest.mark.parametrize("scope", [{"branch": "main"}, {"without": ("lf",)}, {"only": ("gpu2",)}])
def test_a_label_does_not_outrank_the_branch_or_the_workflow(scope):
    decision = decide(rollout(lf=100), labelled("runner/lf", **scope))
    assert (decision.label_type, decision.chosen) == ("", False)


@pytest.mark.parametrize("text", [Rollout(), parse_rollout("experiments: [")])
def test_a_label_needs_no_rollout(text):
    assert decide(text, labelled("runner/lf")).label_type == "lf."


def test_a_chosen_experiment_takes_the_one_free_place():
    decision = decide(rollout(gpu2=100, tiny=0, lf=100), labelled("runner/tiny"))
    assert (decision.label_type, decision.experiments) == ("lf.tiny.", ("lf", "tiny"))
    assert "gpu2 is off: tiny is on, and a prefix has room for only one." in decision.reasons


def test_opting_out_gives_the_default_prefix_and_not_the_empty_one():
    naming = Naming(separator="-", default_prefix="mt-")
    assert decide(rollout(lf=100), labelled(), naming).label_type == "lf-"
    assert decide(rollout(lf=100), labelled("runner/default"), naming).label_type == "mt-"


def test_a_forks_main_is_no_exception_branch():
    assert decide(rollout(lf=100), Request(branch="main", fork=True)).label_type == "lf."


def test_an_exception_branch_may_be_a_whole_name_or_a_pattern():
    naming = Naming(exception_branches=("viable/strict", "v[0-9]*"))
    found = [naming.is_exception_branch(name) for name in ("viable/strict", "v2/x", "viable/a")]
    assert found == [True, True, False]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"workflow": "Pull Checks", "workflow_file": "pull.yml"}, "lf."),
        ({"workflow": ".github/workflows/pull.yml"}, "lf."),
        ({"workflow": "Slow", "workflow_file": "pull.yml"}, ""),
        ({"workflow": "trunk"}, ""),
    ],
)
def test_workflows_match_by_name_or_file(fields, expected):
    text = Rollout((Experiment("lf", 100, workflows=("pull", "-Slow")),))
    assert decide(text, Request(**fields)).label_type == expected


def test_a_custom_rule_stands_between_choices_and_user_lines():
    def rule(request, experiment):
        return Ruling(False, "it is Friday") if experiment == "lf" else None

    text = rollout("@mira,lf,gpu2", lf=0, gpu2=0)
    assert decide(text, labelled(), rules=[rule]).reasons == (
        "lf is off: it is Friday.",
        "gpu2 is on: mira opted in.",
    )
    assert decide(text, labelled("runner/lf"), rules=[rule]).label_type == "lf.gpu2."


def test_a_broken_rule_is_skipped_without_showing_its_message():
    def broken(request, experiment):
        raise KeyError("token-123")

    decision = decide(rollout(lf=100, gpu2=0), Request(), rules=[broken])
    assert decision.label_type == "lf."
    assert decision.warnings == ("The runner rule broken raised KeyError and was skipped.",)


@pytest.mark.parametrize("spec", ["", "lf gpu2", "$(id)", "--lf", "a\nb"])
def test_a_malformed_choice_never_reaches_the_prefix(spec):
    choice = Choice(spec, "the command")
    decision = decide(Rollout(), Request(choices=(choice,)))
    assert (choice.valid, decision.label_type, len(decision.warnings)) == (False, "", 1)


def test_a_stored_excerpt_decides_like_the_whole():
    whole = rollout("@Mira,lf\n@tom,-lf\n@ada,gpu2:50", lf=0, gpu2=0)
    stored = msgspec.json.encode(whole.for_users(["mira", "ada"]))
    request = Request("a/b", 3, actor="ada", author="mira")
    assert b"tom" not in stored
    assert decide(msgspec.json.decode(stored, type=Rollout), request) == decide(whole, request)
