"""Runs as GitHub starts them today, each beside the run that takes its place.

Whatever differs from one pull request to the next is an unknown, so that one scenario covers all
authors, branches, labels and forks.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from shunter.config.inputs import RUN_INPUT, RUNNERS_INPUT, STANDARD_INPUTS
from shunter.migrate.sources import Source
from shunter.workflows import Filters, Input, Workflow
from shunter.workflows.expansion import run_contexts
from shunter.workflows.expressions import Partial, Unknown
from shunter.workflows.expressions.values import UnknownJson

PULL_REQUEST = "pull_request"
NUMBER = 424242
NONCE = "sample-nonce"
BRANCH = f"shunter/pr-{NUMBER}"
FLEET = "fleet."
_TRUNK_FLEET = "trunk-fleet."

# What a run that stands in for a `ciflow` tag gets from the config, with the tag's name for `{}`.
TAG_INPUTS = {"ciflow-ref": "refs/tags/{}", "ciflow-tag": "{}"}
OUR_INPUTS = (*STANDARD_INPUTS, *TAG_INPUTS)
OUR_MARK = "(set by Shunter)"  # ends the description of each


@dataclass(frozen=True, slots=True)
class Wiring:
    """Where a run that Shunter did not dispatch gets its fleet prefix."""

    default_prefix: str = ""
    variable: str | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """`prefix` is what the runner determinator would answer, or else `label-type`."""

    github: Partial
    inputs: Mapping[str, object]
    variables: Partial
    prefix: str

    @property
    def answer(self) -> dict[str, object]:
        """The outputs of a routing job. Tables are left to the proof of the routing."""
        return {"label-type": self.prefix, RUNNERS_INPUT: ""}

    def contexts(self, top: Workflow, source: Source) -> dict[str, object]:
        """What an expression in `source` sees, in a run of `top`, whichever job it is in."""
        contexts = run_contexts(top, self.github, self.inputs, self.variables)
        answer = Partial("determinator", {"outputs": Partial("outputs", self.answer)})
        contexts["needs"] = Partial("needs", dict.fromkeys(source.determinators, answer))
        contexts |= {name: Unknown(name) for name in ("matrix", "strategy", "jobs")}
        if source.path != top.path:
            contexts["inputs"] = Unknown("inputs")
        return contexts


@dataclass(frozen=True, slots=True)
class Scenario:
    """`origin` is `pull_request` or a label where Shunter dispatches the run after, else None.

    A `loose` scenario has to run the same jobs and steps, but may show them other values.
    One that differs from another only in its prefix needs no expansion of its own.
    """

    title: str
    before: Run
    after: Run
    origin: str | None = None
    loose: bool = False
    expands: bool = True

    def with_inputs(self, inputs: Mapping[str, object]) -> "Scenario":
        return replace(self, after=replace(self.after, inputs={**self.after.inputs, **inputs}))

    def same_ref(self, text: str) -> str:
        """`text` with the ref of the run before in place of Shunter's branch."""
        if self.origin is None:
            return text
        text = text.replace(f"refs/heads/{BRANCH}", str(self.before.github["ref"]))
        return text.replace(BRANCH, str(self.before.github["ref_name"]))


def _some(what: str) -> Unknown:
    return Unknown(what, truthy=True)


def _pull_request(is_whole: bool) -> dict[str, object]:
    """The event's `pull_request`, or as much of it as the input `pull-request` holds."""

    def part(name: str, known: Mapping[str, object]) -> dict[str, object]:
        return Partial(f"pull_request{name}", known) if is_whole else dict(known)

    def side(name: str, repository: Mapping[str, object]) -> dict[str, object]:
        owner = part(f".{name}.repo.owner", {"login": _some(f"{name}_owner")})
        names = {"full_name": _some(f"{name}_repository"), "name": _some(f"{name}_name")}
        repo = part(f".{name}.repo", {**names, "owner": owner, **repository})
        return {"ref": _some(f"{name}_ref"), "sha": _some(f"{name}_sha"), "repo": repo}

    head = side("head", {"fork": Unknown("fork")}) | {"label": _some("head_label")}
    known = {
        "number": NUMBER,
        **{name: _some(name) for name in ("title", "url", "html_url", "updated_at")},
        **{name: Unknown(name) for name in ("body", "draft", "changed_files")},
        "user": part(".user", {"login": _some("author")}),
        "labels": [part(".labels", {"name": Unknown("label")})],
        "head": part(".head", head),
        "base": part(".base", side("base", {})),
    }
    return part("", known)


_OPEN = {"state": "open", "merged": False}
_ACTIVITY = {
    "action": _some("action"),
    "label": Unknown("event.label"),
    **{name: Unknown(name) for name in ("before", "after", "changes")},
}
SENT_PULL_REQUEST = _pull_request(is_whole=False) | _OPEN
# What the input `pull-request` holds of `github.event`, under `event`.
SENT_ACTIVITY = (
    *_ACTIVITY,
    "label.name",
    *(f"changes.{name}" for name in ("title", "body", "base", "base.ref", "base.ref.from")),
)


def _github(event_name: str, ref: str, actor: str, event: Mapping[str, object]) -> Partial:
    shared = {name: Unknown(name) for name in ("organization", "enterprise", "installation")}
    repository = Partial("repository", {"default_branch": "main"})
    sender = Partial(f"sender_{actor}", {"login": _some(actor)})
    known = {
        "event_name": event_name,
        "event": {**shared, "repository": repository, "sender": sender, **event},
        "event_path": _some(f"{event_name}_payload"),
        "ref": ref,
        "ref_name": ref.split("/", 2)[2],
        "ref_type": "tag" if ref.startswith("refs/tags/") else "branch",
        "ref_protected": ref == "refs/heads/main",
        "workflow_ref": _some(f"workflow@{ref}"),
        "head_ref": None,
        "base_ref": None,
        "sha": _some("sha"),
        "run_id": _some("run_id"),
        "actor": _some(actor),
        "actor_id": _some(f"{actor}_id"),
        "triggering_actor": _some(actor),
    }
    return Partial("github", known)


def _push(ref: str, actor: str) -> Partial:
    names = (
        "before",
        "after",
        "head_commit",
        "commits",
        "compare",
        "pusher",
        "created",
        "base_ref",
    )
    return _github("push", ref, actor, {"ref": ref, **{name: Unknown(name) for name in names}})


def _variables(wiring: Wiring, value: str | None) -> Partial:
    return Partial("vars", {wiring.variable: value} if wiring.variable else {})


def _dispatched(inputs: Mapping[str, object], prefix: str, wiring: Wiring) -> Run:
    ref = f"refs/heads/{BRANCH}"
    github = _github("workflow_dispatch", ref, "bot", {"ref": ref})
    sent = {RUN_INPUT: NONCE, "label-type": prefix, **inputs}
    return Run(github, sent, _variables(wiring, _TRUNK_FLEET), prefix)


def _native_pull_request(event_name: str) -> Partial:
    event = {**_ACTIVITY, "number": NUMBER, "pull_request": _pull_request(is_whole=True)}
    github = _github(event_name, f"refs/pull/{NUMBER}/merge", "author", event)
    github.update(head_ref=_some("head_ref"), base_ref=_some("base_ref"))
    return github


def for_origin(origin: str, prefix: str, wiring: Wiring) -> Scenario:
    """A pull request, or the push of a label's tag, and the dispatch that replaces it."""
    inputs: Mapping[str, object]
    if origin == PULL_REQUEST:
        title, github = "a pull request", pull_request_where()
        inputs = {
            "pr-number": str(NUMBER),
            "head-sha": _some("head_sha"),
            "pull-request": UnknownJson(
                "pull-request", True, SENT_PULL_REQUEST | {"event": _ACTIVITY}
            ),
        }
    else:
        tag = f"{origin}/{NUMBER}"
        title, github = f"the label `{origin}`", _push(f"refs/tags/{tag}", "bot")
        inputs = {name: template.format(tag) for name, template in TAG_INPUTS.items()}
    after = _dispatched(inputs, prefix, wiring)
    return Scenario(title, Run(github, {}, after.variables, prefix), after, origin)


def with_fleet_as_input(scenario: Scenario, wiring: Wiring) -> Scenario:
    """For a caller of a file that lost its determinator earlier, and now gets its fleet back."""
    github = Partial("github", scenario.before.github)
    event: Any = github["event"]
    github["event"] = {**event, "inputs": {"label-type": scenario.before.prefix}}
    before = replace(scenario.before, github=github, variables=_variables(wiring, None))
    return replace(scenario, before=before)


def pull_request_where(**known: object) -> Partial:
    """The `github` context of any open pull request with these properties."""
    github = _native_pull_request(PULL_REQUEST)
    event: Any = github["event"]
    event["pull_request"].update(_OPEN | known)
    return github


def already_dispatched(wiring: Wiring) -> Scenario:
    run = _dispatched({}, wiring.default_prefix, wiring)
    return Scenario("a run that Shunter dispatches", run, run)


def left_to_github(before: Workflow, after: Workflow, wiring: Wiring) -> Iterator[Scenario]:
    """The runs that GitHub starts both before and after."""
    kept = {event: filters for event, filters in after.triggers.items() if event in before.triggers}
    for title, github, inputs in _native_runs(before, kept):
        run = Run(github, inputs, _variables(wiring, None), wiring.default_prefix)
        yield Scenario(title, run, run)


def with_variable_set(scenario: Scenario, wiring: Wiring) -> Scenario:
    """Whatever took the determinator's answer or `label-type` before must take the variable."""
    run = replace(scenario.after, variables=_variables(wiring, _TRUNK_FLEET), prefix=_TRUNK_FLEET)
    return Scenario(f"{scenario.title} with `vars.{wiring.variable}` set", run, run)


def _native_runs(
    workflow: Workflow, triggers: Mapping[str, Filters]
) -> Iterator[tuple[str, Partial, Mapping[str, object]]]:
    main = "refs/heads/main"
    for event, filters in triggers.items():
        if event == "push":
            if filters.branches or filters.admits_branch("any"):
                yield "a push", _push(main, "pusher"), {}
            if filters.tags or filters.admits_tag("any"):
                yield "the push of a tag", _push("refs/tags/v1.0.0", "pusher"), {}
        elif event == "workflow_dispatch":
            github = _github(event, main, "person", {"ref": main})
            yield "a manual run", github, {}
            if filled := _filled_in(workflow):
                yield "a manual run with its inputs changed", github, filled
        elif event.startswith(PULL_REQUEST):
            yield f"the event `{event}`", _native_pull_request(event), {}
        elif event != "workflow_call":
            payload = {event: Unknown(event), "action": Unknown("action")}
            yield f"the event `{event}`", _github(event, main, "person", payload), {}


def _filled_in(workflow: Workflow) -> dict[str, object]:
    return {spec.name: _other_value(spec) for spec in own_inputs(workflow)}


def own_inputs(workflow: Workflow) -> list[Input]:
    """The dispatch inputs that are meant for people, not for Shunter."""
    declared = workflow.dispatch_inputs or {}

    def is_ours(name: str) -> bool:
        written = workflow.raw["on"]["workflow_dispatch"]["inputs"][name] or {}
        return RUN_INPUT in declared or OUR_MARK in str(written.get("description"))

    names = (*OUR_INPUTS, RUNNERS_INPUT)
    return [spec for name, spec in declared.items() if not (name in names and is_ours(name))]


def _other_value(spec: Input) -> object:
    if spec.type == "boolean":
        return spec.default not in (True, "true")
    return next((option for option in spec.options if option != spec.default), "7")
