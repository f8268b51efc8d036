"""The runner determinator. Nothing here does I/O."""

from shunter.runners.choices import Choice, choices_from_labels
from shunter.runners.decision import Decision, Request, Rule, Ruling, decide, draw
from shunter.runners.naming import Naming
from shunter.runners.rollout import Experiment, Preference, Rollout
from shunter.runners.tables import Runner, Table
from shunter.runners.text import parse_rollout

__all__ = [
    "Choice",
    "Decision",
    "Experiment",
    "Naming",
    "Preference",
    "Request",
    "Rollout",
    "Rule",
    "Ruling",
    "Runner",
    "Table",
    "choices_from_labels",
    "decide",
    "draw",
    "parse_rollout",
]
