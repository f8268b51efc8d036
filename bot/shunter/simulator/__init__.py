"""A strict, stateful GitHub on loopback, and a rig that runs the real server against it."""

from shunter.simulator.actions.state import Dispatch, Job, Rerun, Run
from shunter.simulator.faults import Chaos, Faults
from shunter.simulator.github import GitHub
from shunter.simulator.merge_queue import MergeGroup
from shunter.simulator.pull_request import PullRequest
from shunter.simulator.repository import Repository
from shunter.simulator.rig import Rig
from shunter.simulator.state import CheckRun, Comment, Refusal
from shunter.simulator.traffic import ApiCall, Webhook

__all__ = [
    "ApiCall",
    "Chaos",
    "CheckRun",
    "Comment",
    "Dispatch",
    "Faults",
    "GitHub",
    "Job",
    "MergeGroup",
    "PullRequest",
    "Refusal",
    "Repository",
    "Rerun",
    "Rig",
    "Run",
    "Webhook",
]
