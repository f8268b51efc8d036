import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.runners import Experiment, Request, Rollout, decide, parse_rollout

CLEAN = """\
experiments:
  lf:
    rollout_perc: 25
  gpu2:
    rollout_perc: 100
    default: false
---
@mira,lf,gpu2
@tom,-lf
@ada,lf:10
"""


def meaning(rollout):
    entries = [(p.login, p.experiment, p.opted_in, p.percent) for p in rollout.preferences]
    return rollout.experiments, entries


def test_clean_text():
    rollout = parse_rollout(CLEAN)
    assert rollout.warnings == ()
    assert meaning(rollout) == (
        (Experiment("lf", 25), Experiment("gpu2", 100, default=False)),
        [
            ("mira", "lf", True, 100),
            ("mira", "gpu2", True, 100),
            ("tom", "lf", False, 100),
            ("ada", "lf", True, 10),
        ],
    )


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "```" + CLEAN.replace("false", "false```"),
        CLEAN.replace("@", "- @"),
    ],
)
def test_the_way_it_is_saved_makes_no_difference(saved):
    rollout = parse_rollout(saved)
    assert (meaning(rollout), rollout.warnings) == (meaning(parse_rollout(CLEAN)), ())


@pytest.mark.parametrize(
    ("clean", "typed", "line"),
    [
        ("experiments", "Experiments", 1),
        ("    rollout_perc: 25", "\trollout_perc: 25", 3),
        ("    rollout_perc: 25", "\xa0\xa0\xa0\xa0rollout_perc: 25", 3),
        ("rollout_perc: 25", "Rollout-Perc: 25", 3),
        ("rollout_perc: 25", "rollout_perc: 25 %", 3),
        ("rollout_perc: 25", "rollout_perc: 5\n    rollout_perc: 25", 4),
        ("rollout_perc: 100", "rollout_perc: 250", 5),
        ("@tom,-lf", "* @tom,-lf", 9),
        ("@tom,-lf", "2. @tom,-lf", 9),
        ("@tom,-lf", "- [x] @tom,-lf", 9),
        ("@tom,-lf", "`@tom`,-lf", 9),
        ("@tom,-lf", "@tom,-lf # too slow, for now", 9),
        ("@tom,-lf", "@tom,-lf <!-- too slow -->", 9),
        ("@tom,-lf", "@tom,-lf (until May)", 9),
    ],
)
def test_text_as_people_type_it_reads_the_same_with_a_warning(clean, typed, line):
    rollout = parse_rollout(CLEAN.replace(clean, typed))
    assert meaning(rollout) == meaning(parse_rollout(CLEAN))
    assert {warning.partition(":")[0] for warning in rollout.warnings} == {f"Line {line}"}


@pytest.mark.parametrize(
    "broken",
    [
        "rollout_perc: [25",
        "rollout_perc: '25",
        "rollout_perc: lots",
        "rollout_perc: .nan",
        "rollout_perc: 2,5",
        "rollout_perc:25",
        "default: flase",
    ],
)
def test_one_bad_experiment_costs_only_itself(broken):
    rollout = parse_rollout(CLEAN.replace("rollout_perc: 25", broken))
    assert [experiment.name for experiment in rollout.experiments] == ["gpu2"]
    assert rollout.readable
    assert rollout.warnings[0].startswith(("Line 2:", "Line 3:"))


def test_an_experiment_that_lost_its_indentation_is_pointed_out():
    rollout = parse_rollout(CLEAN.replace("  gpu2:", "gpu2:"))
    assert rollout.warnings[0].startswith("Line 5: This line is ignored, as the settings end on")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("experiments", "experimets"),
        "experiments:\n  lf:\n    rollout_perc: lots\n---",
        "experiments: " + "[" * 100_000,
        CLEAN + "@someone,lf\n" * 30_000,
        "\n" * 200_000 + CLEAN,
        b"\xff\x00\xfe\x80\x80",
    ],
    ids=["typo", "nothing left", "deep", "large", "long", "binary"],
)
def test_text_that_makes_no_sense_asks_for_the_last_good_one(text):
    rollout = parse_rollout(text)
    assert (rollout.readable, rollout.experiments) == (False, ())
    assert rollout.warnings


@pytest.mark.parametrize("text", ["", "---", "experiments: {}\n---", "experiments:\n---"])
def test_having_no_experiments_on_purpose_is_readable(text):
    assert parse_rollout(text) == Rollout()


def test_warnings_are_few_and_ping_nobody():
    rollout = parse_rollout(CLEAN + "@tom and @ada, please look\n" * 500)
    assert len(rollout.warnings) == 21
    assert "@" not in "".join(rollout.warnings)


PIECES = [*CLEAN.splitlines(keepends=True), *"\n\t :,-#@[]{}'\"`%*&!|>?\0\ud800\u2028\x85", "lf"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join))
def test_any_text_gives_a_decision_and_can_be_stored(text):
    rollout = parse_rollout(text)
    assert msgspec.json.decode(msgspec.json.encode(rollout), type=Rollout) == rollout
    assert rollout.readable or rollout.warnings
    assert decide(rollout, Request(actor="mira")).reasons


@given(st.text(st.characters(exclude_characters="\r\n"), max_size=30))
def test_a_stray_user_line_never_touches_the_others(noise):
    rollout = parse_rollout(f"{CLEAN}@zed{noise}\n").for_users(["mira", "tom", "ada"])
    assert meaning(rollout) == meaning(parse_rollout(CLEAN))


@pytest.mark.parametrize(
    ("added", "line", "words"),
    [
        ("<!-- away\n@eve,lf\n-->\n", 12, "inside an HTML comment"),
        ("eve,lf\n", 11, "no at sign"),
        ("- eve,-lf,gpu2:5\n", 11, "no at sign"),
        ("@eve\n", 11, "has no experiment"),
        ("@eve, # later\n", 11, "has no experiment"),
    ],
)
def test_a_user_line_without_effect_is_ignored_and_its_cause_named(added, line, words):
    rollout = parse_rollout(CLEAN + added + "Thanks, all\n")
    assert meaning(rollout) == meaning(parse_rollout(CLEAN))
    (warning,) = rollout.warnings
    assert warning.startswith(f"Line {line}: ")
    assert words in warning


def test_an_html_comment_that_is_never_closed_hides_no_user():
    assert meaning(parse_rollout(CLEAN.replace("@tom", "<!--\n@tom"))) == meaning(
        parse_rollout(CLEAN)
    )
