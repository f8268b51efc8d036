"""What a workflow's files say about the jobs that GitHub lists for its run.

`expand` plays one run. This keeps what is unknown unknown, and looks inside skipped jobs too.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from msgspec.structs import replace as changed

from shunter.budget import spend, spend_on_text
from shunter.problems import InputError, Problem, work_limit
from shunter.workflows.calls import (
    Loader,
    called_workflows,
    local_callee,
    passed_inputs,
    typed_inputs,
)
from shunter.workflows.expansion import MAX_STEPS, run_contexts
from shunter.workflows.expressions import (
    UNKNOWN,
    ExpressionError,
    Partial,
    Status,
    Unknown,
    holds,
    resolve,
    to_text,
    truth,
)
from shunter.workflows.gates import is_summary, waits_for_checks
from shunter.workflows.jobs import Contexts, reads_matrix
from shunter.workflows.matrix import MatrixError, combinations, has_unknown_shape
from shunter.workflows.name_patterns import ANY, LEVEL, MAX_NAME, name_pattern
from shunter.workflows.nodes import JobGraph, Name, Node, agreed, merged
from shunter.workflows.pull_reads import Bindings, Path, Sources, facts_in, sources_of
from shunter.workflows.workflow import Workflow, needed_ids
from shunter.yamldoc import YamlMap

__all__ = ["JobGraph", "Node", "job_graph"]

_FLEET_INPUTS = ("label-type", "runners")  # they change when a run moves to another fleet
_ANY_LEG = {"matrix": Unknown("matrix"), "strategy": Unknown("strategy")}


def job_graph(
    workflow: Workflow, *, github: Mapping[str, object], inputs: Mapping[str, object], load: Loader
) -> JobGraph:
    """Raises `InputError` where GitHub reports a startup failure, or the work is too much.

    What `github` lacks is unknown. Inside it and in `inputs`, what a plain mapping lacks is null:
    use `Partial` where it is unknown. Variables, secrets and the outputs of jobs are unknown.
    """
    with work_limit(MAX_STEPS, workflow.path):
        walk = _Walk(called_workflows(workflow, load))
        walk.workflow(_Scope(workflow, _contexts(workflow, github, inputs)))
        nodes = {key: merged(legs) for key, legs in walk.nodes.items()}
        return JobGraph(nodes, tuple(walk.names))


def _contexts(
    workflow: Workflow, github: Mapping[str, object], inputs: Mapping[str, object]
) -> Contexts:
    unknown = {
        name: Unknown(f"inputs.{name}")
        for name in workflow.dispatch_inputs or ()
        if github.get("event_name") == "workflow_dispatch"
        and (name in _FLEET_INPUTS or (isinstance(inputs, Partial) and name not in inputs))
    }
    given = Partial("inputs", inputs) if isinstance(inputs, Partial) else dict(inputs)
    given.update(unknown)
    contexts = run_contexts(workflow, Partial("github", github), given, Partial("vars"))
    filled, event = contexts["github"], github.get("event", UNKNOWN)
    if isinstance(filled, dict) and isinstance(event, Partial | Unknown):
        known = filled.get("event")
        filled["event"] = Partial("github.event", known if isinstance(known, dict) else {})
    return contexts


def _all(answers: Iterable[bool | None]) -> bool | None:
    distinct = set(answers)
    return False if False in distinct else None if None in distinct else True


@dataclass(frozen=True, slots=True)
class _Scope:
    """A workflow file within a run, and what it takes over from the job that called it."""

    workflow: Workflow
    contexts: Contexts
    caller: Node | None = None
    inputs: Bindings = field(default_factory=dict)
    prefix: str = ""  # of names
    loose_prefix: str = ""  # the same, with no expression evaluated


@dataclass(frozen=True, slots=True)
class _Done:
    """What a job hands on to those that need it."""

    passes: bool | None  # otherwise it is skipped
    all_pass: bool | None  # it and all before it, which is what `success()` asks
    keys: frozenset[str]
    reads: frozenset[str]


@dataclass(slots=True)
class _Walk:
    callees: Mapping[str, Workflow]
    nodes: defaultdict[str, list[Node]] = field(default_factory=lambda: defaultdict(list))
    names: dict[Name, None] = field(default_factory=dict)
    roles: dict[int, tuple[bool, bool]] = field(default_factory=dict)

    def workflow(self, scope: _Scope) -> list[_Done]:
        done: dict[str, _Done] = {}
        bindings = dict(scope.inputs)
        for job_id, job in scope.workflow.jobs.items():
            needed = {name.lower(): done[name.lower()] for name in needed_ids(job)}
            try:
                done[job_id.lower()] = self._job(scope, job_id, job, needed, bindings)
                bindings |= _bound(("needs", job_id, "outputs"), job.get("outputs"), bindings)
            except ExpressionError as error:
                cause, remedy = f"In `{job_id}`: {error}", "Correct the expression."
                raise InputError(Problem(scope.workflow.path, job.line, cause, remedy)) from None
        return list(done.values())

    def _job(
        self,
        scope: _Scope,
        job_id: str,
        job: YamlMap,
        needed: Mapping[str, _Done],
        bindings: Bindings,
    ) -> _Done:
        caller, before = scope.caller or Node("", runs=True), needed.values()
        spend(60 + (len(caller.needs) + sum(len(each.keys) for each in before)) // 4)
        spend_on_text(len(caller.key) + len(job_id))
        success = _all(each.all_pass for each in before)
        contexts = {**scope.contexts, "needs": _needs_context(needed)}
        own_reads = facts_in(sources_of(job.get("if"), bindings, is_condition=True))
        if id(job) not in self.roles:
            self.roles[id(job)] = is_summary(job), waits_for_checks(job)
        node = Node(
            f"{caller.key}/{job_id}" if scope.caller else job_id,
            needs=caller.needs.union(*(each.keys for each in before)),
            runs=_all([caller.runs, _holds(job.get("if"), contexts, success)]),
            reads=caller.reads.union(own_reads, *(each.reads for each in before)),
            summary=self.roles[id(job)][0],
            waits_for_checks=self.roles[id(job)][1],
            is_call=local_callee(job) is not None,
            is_remote="uses" in job and local_callee(job) is None,
        )
        below = self._legs(replace(scope, contexts=contexts), job_id, job, node, bindings)
        passes = node.runs
        if below:  # a call is skipped if all of its jobs are
            passes = any(each.passes for each in below) or agreed(each.passes for each in below)
        spend(sum(len(each.keys) for each in below) // 4)
        keys = node.needs.union([node.key], *(each.keys for each in below))
        reads = node.reads.union(*(each.reads for each in below))
        return _Done(passes, _all([success, passes]), keys, reads)

    def _legs(
        self, scope: _Scope, job_id: str, job: YamlMap, node: Node, bindings: Bindings
    ) -> list[_Done]:
        """Record every name that the job can have. Returns the jobs of the workflow it calls."""
        written = to_text(job.get("name")).strip() or job_id
        has_suffix = _has_matrix(job) and not reads_matrix(written)
        bare = name_pattern(written, None)
        # A matrix of empty values adds nothing to a caller's name.
        loose = bare + (ANY if "uses" in job else f" ({ANY})") if has_suffix else bare
        remote = f"{LEVEL}{ANY}" if "uses" in job and not node.is_call else ""

        # A job that never started has no matrix values, and may show its expressions as written.
        unstarted = {**scope.contexts, **_ANY_LEG}
        whole = changed(node, continue_on_error=_continues(job, unstarted))
        self._name(scope.prefix + written[:MAX_NAME], whole, evaluated=True)
        if bare.strip(ANY):
            self._name(scope.loose_prefix + bare, whole)
            if not node.is_call:
                self._name(scope.loose_prefix + loose + remote, whole)

        below = []
        self.nodes.setdefault(node.key, [])
        passed = _bound(("inputs",), passed_inputs(job), bindings) if node.is_call else {}
        for values, shown in _matrix_legs(job, scope.contexts):
            spend(40)
            contexts = {**scope.contexts, **values}
            name = name_pattern(written, contexts, shown if has_suffix else ()) or job_id
            leg = changed(node, continue_on_error=_continues(job, contexts))
            self.nodes[node.key].append(leg)
            if (path := local_callee(job)) is None:
                self._name(scope.prefix + name + remote, leg, evaluated=True)
                continue
            callee = self.callees[path]
            inner = {**contexts, "inputs": _call_inputs(job, callee, contexts), **_ANY_LEG}
            prefixes = scope.prefix + name + LEVEL, scope.loose_prefix + loose + LEVEL
            below += self.workflow(_Scope(callee, inner, node, passed, *prefixes))
        return below

    def _name(self, pattern: str, node: Node, *, evaluated: bool = False) -> None:
        spend_on_text(2 * len(pattern))
        self.names[Name(pattern, node.key, node.runs, node.continue_on_error, evaluated)] = None


def _needs_context(needed: Mapping[str, _Done]) -> dict[str, object]:
    results = {True: "success", False: "skipped"}
    return {
        name: {
            "result": Unknown(f"needs.{name}") if done.passes is None else results[done.passes],
            "outputs": Partial(f"needs.{name}.outputs"),
        }
        for name, done in needed.items()
    }


def _bound(owner: Path, written: object, bindings: Bindings) -> dict[Path, Sources]:
    """The sources of each of a job's outputs, or of each input that it passes."""
    entries = written.items() if isinstance(written, Mapping) else ()
    spend(5 * len(entries))
    return {
        tuple(part[:100].lower() for part in (*owner, name)): sources_of(value, bindings)
        for name, value in entries
    }


def _holds(condition: object, contexts: Contexts, success: bool | None) -> bool | None:
    try:
        return holds(condition, contexts, Status(UNKNOWN if success is None else success))
    except ExpressionError:
        return None


def _value(written: object, contexts: Contexts) -> object:
    """An expression may fail here for want of what the run would have."""
    try:
        return resolve(written, contexts)
    except ExpressionError:
        return UNKNOWN


def _continues(job: YamlMap, contexts: Contexts) -> bool | None:
    value = _value(job.get("continue-on-error"), contexts)
    return value != "false" and truth(value)


def _call_inputs(job: YamlMap, callee: Workflow, contexts: Contexts) -> dict[str, object]:
    declared = callee.call_inputs or {}
    written = {name: spec.default for name, spec in declared.items()} | passed_inputs(job)
    return typed_inputs(declared, {name: _value(each, contexts) for name, each in written.items()})


def _has_matrix(job: YamlMap) -> bool:
    strategy = job.get("strategy")
    return "matrix" in strategy if isinstance(strategy, dict) else strategy is not None


def _matrix_legs(job: YamlMap, contexts: Contexts) -> Iterator[tuple[Contexts, Sequence[str]]]:
    """The contexts of each leg, and the values in its name. An unknown matrix is one leg."""
    if not _has_matrix(job):
        yield {"matrix": None, "strategy": Unknown("strategy")}, ()
        return
    strategy = _value(job["strategy"], contexts)
    matrix = strategy.get("matrix") if isinstance(strategy, dict) else None
    try:
        rows = [] if has_unknown_shape(matrix) else combinations(matrix)
    except MatrixError:
        rows = []
    for index, row in enumerate(rows):
        position = Partial("strategy", {"job-index": index, "job-total": len(rows)})
        yield {"matrix": row.values, "strategy": position}, row.shown
    if not rows:
        yield _ANY_LEG, [ANY]
