"""Expands a workflow into the jobs that GitHub would run, without running a step."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from shunter.budget import spend, spend_on_text
from shunter.problems import InputError, Problem, work_limit
from shunter.workflows.calls import (
    Loader,
    called_workflows,
    is_determinator,
    local_callee,
    passed_inputs,
    typed_inputs,
)
from shunter.workflows.expressions import (
    ExpressionError,
    Partial,
    Status,
    Unknown,
    as_string,
    holds,
    render,
    resolve,
    to_text,
)
from shunter.workflows.jobs import (
    Contexts,
    Job,
    environment_of,
    evaluated_concurrency,
    is_set,
    job_name,
    job_outputs,
    reads_matrix,
    runner_of,
    written_steps,
)
from shunter.workflows.matrix import MatrixError, combinations, has_unknown_shape
from shunter.workflows.workflow import Concurrency, Workflow, needed_ids, parse_concurrency
from shunter.yamldoc import YamlMap

MAX_JOBS = 10_000
MAX_STEPS = 1_200_000

Determinator = Callable[[Mapping[str, object]], str]
OutputsOf = Callable[[Job, Mapping[str, object]], Mapping[str, object] | None]

_RUN_TIME_CONTEXTS = {name: Unknown(name) for name in ("env", "job", "runner", "secrets", "steps")}


@dataclass(frozen=True, slots=True)
class Expansion:
    """`jobs` has each job after those it needs. `run_name` is None if GitHub's own title holds."""

    jobs: tuple[Job, ...]
    assumptions: tuple[str, ...]
    concurrency: Concurrency | None
    run_name: str | None


def expand(
    workflow: Workflow,
    *,
    github: Mapping[str, object],
    inputs: Mapping[str, object],
    load: Loader,
    vars: Mapping[str, object] | None = None,
    determinator: Determinator | None = None,
    result_of: Callable[[Job], str] = lambda job: "success",
    cancelled: bool = False,
    outputs_of: OutputsOf = lambda job, inputs: None,
) -> Expansion:
    """The jobs of one run. Raises `InputError` where GitHub reports a startup failure.

    `inputs` are as dispatched: defaults, types and `github.event.inputs` are filled in here.
    `determinator` gets the `with` of a call of `_runner-determinator.yml` and returns the prefix.
    `result_of` is asked once for each job that runs, in order, for `success`, `failure` or
    `cancelled`. `cancelled` is what the status function of that name returns.
    `outputs_of` gets a job and its file's inputs, and may give what only its steps could tell.
    """
    with work_limit(MAX_STEPS, workflow.path):
        contexts = run_contexts(workflow, github, inputs, {} if vars is None else vars)
        run = _Run(called_workflows(workflow, load), determinator, result_of, cancelled, outputs_of)
        run.workflow(_Scope(workflow, contexts))
        try:
            concurrency = evaluated_concurrency(workflow.concurrency, contexts)
            run_name = render(workflow.run_name or "", contexts).strip() or None
        except ExpressionError as error:
            remedy = "Correct `run-name` or `concurrency`."
            raise InputError(Problem(workflow.path, None, str(error), remedy)) from None
    return Expansion(tuple(run.jobs), tuple(run.assumptions), concurrency, run_name)


def run_contexts(
    workflow: Workflow,
    github: Mapping[str, object],
    inputs: Mapping[str, object],
    variables: Mapping[str, object],
) -> dict[str, object]:
    """The contexts that hold throughout a run."""
    github = Partial(github.term, github) if isinstance(github, Partial) else dict(github)
    github.setdefault("workflow", workflow.name or workflow.path)
    if github.get("event_name") == "workflow_dispatch" and workflow.dispatch_inputs is not None:
        given = {name: value for name, value in inputs.items() if value != ""}
        inputs = typed_inputs(workflow.dispatch_inputs, given)
        event = github.get("event")
        texts = {name: as_string(value) for name, value in inputs.items()}
        github["event"] = {**(event if isinstance(event, Mapping) else {}), "inputs": texts}
    nothing_yet = dict.fromkeys(("needs", "matrix", "strategy"))
    return (
        _RUN_TIME_CONTEXTS | nothing_yet | {"github": github, "inputs": inputs, "vars": variables}
    )


@dataclass(frozen=True, slots=True)
class _Scope:
    """A workflow file within a run, and what it takes over from the job that called it."""

    workflow: Workflow
    contexts: Contexts
    key_prefix: str = ""
    name_prefix: str = ""
    needs: tuple[str, ...] = ()

    def within(self, contexts: Contexts, needs: tuple[str, ...] = ()) -> "_Scope":
        """With more contexts, and with the jobs to wait for if any are given."""
        contexts = {**self.contexts, **contexts}
        return _Scope(
            self.workflow, contexts, self.key_prefix, self.name_prefix, needs or self.needs
        )


@dataclass(frozen=True, slots=True)
class _Outcome:
    """What came of a job as written, however many concrete jobs it became."""

    keys: tuple[str, ...]
    result: str
    outputs: Mapping[str, object] = field(default_factory=dict)


def _combined(outcomes: Iterable[_Outcome]) -> _Outcome:
    keys: list[str] = []
    results = set()
    outputs: dict[str, object] = {}
    for outcome in outcomes:
        spend(1 + len(outcome.keys) // 16 + len(outcome.outputs))
        keys += outcome.keys
        results.add(outcome.result)
        if isinstance(outcome.outputs, Partial):
            outputs = Partial(outcome.outputs.term)
        outputs |= {name: value for name, value in outcome.outputs.items() if value != ""}
    worst = next((r for r in ("failure", "cancelled", "success") if r in results), "skipped")
    return _Outcome(tuple(keys), worst, outputs)


def _as_context(outcomes: Mapping[str, _Outcome]) -> dict[str, object]:
    return {name: {"result": o.result, "outputs": o.outputs} for name, o in outcomes.items()}


@dataclass(slots=True)
class _Run:
    callees: Mapping[str, Workflow]
    determinator: Determinator | None
    result_of: Callable[[Job], str]
    cancelled: bool
    outputs_of: OutputsOf
    jobs: list[Job] = field(default_factory=list)
    assumptions: dict[str, None] = field(default_factory=dict)

    def workflow(self, scope: _Scope) -> dict[str, _Outcome]:
        outcomes: dict[str, _Outcome] = {}
        # The status functions look at every ancestor, so a skip passes through `always()`.
        upstream: dict[str, set[str]] = {}
        for job_id, node in scope.workflow.jobs.items():
            needed = {name.lower(): outcomes[name.lower()] for name in needed_ids(node)}
            results = {result for name in needed for result in upstream[name]}
            status = Status(
                success=results <= {"success"} and not self.cancelled,
                failure="failure" in results,
                cancelled=self.cancelled,
            )
            spend(30 + sum(len(outcome.keys) for outcome in needed.values()) // 8)
            keys = tuple(key for outcome in needed.values() for key in outcome.keys)
            inner = scope.within({"needs": _as_context(needed)}, keys)
            outcome = outcomes[job_id.lower()] = self._written_job(inner, job_id, node, status)
            upstream[job_id.lower()] = results | {outcome.result}
        return outcomes

    def _written_job(self, scope: _Scope, job_id: str, node: YamlMap, status: Status) -> _Outcome:
        line = scope.workflow.raw["jobs"].line_of(job_id)
        name = to_text(node.get("name")) or job_id
        job = Job(scope.key_prefix + job_id, name, scope.workflow.path, line, scope.needs)
        spend_on_text(len(name) + 2 * len(job.key))
        first = len(self.jobs)
        try:
            if not reads_matrix(name):
                job = replace(job, name=job_name(job_id, node, (), scope.contexts))
            runs = holds(node.get("if"), scope.contexts, status)
            if runs is False:
                return self._add(replace(job, name=scope.name_prefix + job.name, skipped=True))
            if runs is None:
                self._assume(job, f"the condition of `{job_id}` is unknown, so it runs")
            return _combined(self._matrix(scope, job_id, node, job))
        except MatrixError as error:
            cause = f"The matrix of `{job_id}` {error}."
            problem = Problem(job.path, node.line_of("strategy"), cause, "Correct the matrix.")
        except ExpressionError as error:
            problem = Problem(job.path, line, f"In `{job_id}`: {error}", "Correct the expression.")
            if error.kind != "evaluation":
                raise InputError(problem) from None
        self._add(replace(job, name=scope.name_prefix + job.name, error=problem))
        return _Outcome(tuple(added.key for added in self.jobs[first:]), "failure")

    def _matrix(self, scope: _Scope, job_id: str, node: YamlMap, job: Job) -> list[_Outcome]:
        strategy = resolve(node.get("strategy"), scope.contexts)
        matrix = strategy.get("matrix") if isinstance(strategy, dict) else strategy
        if not isinstance(strategy, dict) or matrix is None or has_unknown_shape(matrix):
            if matrix is not None:
                self._assume(job, f"the matrix of `{job_id}` is unknown, so it is one job")
                unknown = {"matrix": Unknown("matrix"), "strategy": Unknown("strategy")}
                scope = scope.within(unknown)
            name = job_name(job_id, node, (), scope.contexts)
            return [self._concrete(scope, node, replace(job, name=scope.name_prefix + name))]
        rows = combinations(matrix)
        limit = strategy.get("max-parallel")
        job = replace(
            job,
            matrix_key=job.key,
            fail_fast=is_set(strategy.get("fail-fast", True), {}),
            max_parallel=int(limit) if isinstance(limit, int | float) and 0 < limit < 1e6 else None,
        )
        outcomes = []
        for index, row in enumerate(rows):
            position = {"job-index": index, "job-total": len(rows), "fail-fast": job.fail_fast}
            inner = scope.within({"matrix": row.values, "strategy": position})
            name = scope.name_prefix + job_name(job_id, node, row.shown, inner.contexts)
            leg = replace(job, key=f"{job.key}[{index}]", name=name)
            outcomes.append(self._concrete(inner, node, leg))
        return outcomes

    def _concrete(self, scope: _Scope, node: YamlMap, job: Job) -> _Outcome:
        spend(35)
        spend_on_text(2 * len(job.key))
        if "uses" in node:
            return self._call(scope, node, job)
        contexts = scope.contexts
        runner, group = runner_of(node, contexts)
        if any("${{" in label for label in runner):
            self._assume(job, "the runner is unknown")
        job = replace(
            job,
            runner=runner,
            runner_group=group,
            environment=environment_of(node, contexts),
            concurrency=evaluated_concurrency(parse_concurrency(node, job.path), contexts),
            continue_on_error=is_set(node.get("continue-on-error"), contexts),
            _steps=written_steps(node),
            _contexts=contexts,
        )
        inputs = contexts["inputs"]
        known = self.outputs_of(job, inputs if isinstance(inputs, Mapping) else {})
        return self._add(job, known or job_outputs(node, scope.workflow.env, contexts))

    def _call(self, scope: _Scope, node: YamlMap, job: Job) -> _Outcome:
        given = {name: resolve(item, scope.contexts) for name, item in passed_inputs(node).items()}
        if is_determinator(node):
            if self.determinator is None:
                self._assume(job, "the runner determinator answers with the default prefix")
            prefix = self.determinator(given) if self.determinator else ""
            name = f"{job.name} / runner-determinator"
            job = replace(job, name=name, runner=("ubuntu-latest",), is_determinator=True)
            return self._add(job, {"label-type": prefix})
        path = local_callee(node)
        if path is None:
            target = to_text(node["uses"])[:200]
            self._assume(job, f"`{target}` is in another repository, so it is one job")
            return self._add(job, Partial(f"jobs.{job.key}.outputs"))
        callee = self.callees[path]
        declared = callee.call_inputs or {}
        defaults = {name: resolve(spec.default, scope.contexts) for name, spec in declared.items()}
        inputs = typed_inputs(declared, defaults | given)
        contexts = {**scope.contexts, "inputs": inputs, "matrix": None, "strategy": None}
        inner = self.workflow(_Scope(callee, contexts, f"{job.key}/", f"{job.name} / ", job.needs))
        finished = {**contexts, "jobs": _as_context(inner)}
        outputs = {name: resolve(value, finished) for name, value in callee.call_outputs.items()}
        return replace(_combined(inner.values()), outputs=outputs)

    def _add(self, job: Job, outputs: Mapping[str, object] | None = None) -> _Outcome:
        if len(self.jobs) >= MAX_JOBS:
            cause = f"The run has more than {MAX_JOBS:,} jobs."
            raise InputError(Problem(job.path, job.line, cause, "Use smaller matrices."))
        self.jobs.append(job)
        if job.skipped or job.error:
            return _Outcome((job.key,), "skipped" if job.skipped else "failure")
        result = self.result_of(job)
        if result in ("failure", "timed_out"):
            result = "success" if job.continue_on_error else "failure"
        return _Outcome((job.key,), result, {} if outputs is None else outputs)

    def _assume(self, job: Job, what: str) -> None:
        self.assumptions[f"{job.path.rpartition('/')[2]}:{job.line}: {what}"] = None
