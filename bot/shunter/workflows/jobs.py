"""A concrete job of a run, and how its properties follow from its YAML."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from shunter.budget import spend, spend_on_text
from shunter.problems import Problem
from shunter.workflows.expressions import (
    ALL_WELL,
    ExpressionError,
    Partial,
    Unknown,
    as_string,
    holds,
    parse_template,
    render,
    resolve,
    to_text,
    truth,
)
from shunter.workflows.expressions.syntax import Context
from shunter.workflows.workflow import Concurrency
from shunter.yamldoc import YamlMap

Contexts = Mapping[str, object]

MAX_NAME_PART = 100


@dataclass(frozen=True, slots=True)
class Step:
    """`runs` holds while nothing has failed, and is None if only a real run would know."""

    name: str
    runs: bool | None


@dataclass(frozen=True, slots=True)
class Job:
    """One job as GitHub lists it.

    `key` is unique in its run and the same in every expansion. `needs` holds such keys. The jobs
    of one matrix share `matrix_key`. A job with an `error` fails without taking a runner.
    `path` and `line` say where it is written.
    """

    key: str
    name: str
    path: str
    line: int
    needs: tuple[str, ...] = ()
    skipped: bool = False
    error: Problem | None = None
    runner: tuple[str, ...] = ()
    runner_group: str | None = None
    environment: str | None = None
    concurrency: Concurrency | None = None
    continue_on_error: bool = False
    matrix_key: str | None = None
    fail_fast: bool = False
    max_parallel: int | None = None
    is_determinator: bool = False
    _steps: tuple[YamlMap, ...] = field(default=(), repr=False, compare=False)
    _contexts: Contexts = field(default_factory=dict, repr=False, compare=False)

    @property
    def steps(self) -> tuple[Step, ...]:
        """Worked out on demand, since most callers never look."""
        return tuple(
            Step(_step_name(step, self._contexts), _step_runs(step, self._contexts))
            for step in self._steps
        )


def written_steps(owner: YamlMap) -> tuple[YamlMap, ...]:
    """The steps of a job, or of the `runs` of a composite action, with those in `parallel`."""
    return tuple(step for _, step in steps_by_path(owner))


def steps_by_path(
    owner: YamlMap, key: str = "steps"
) -> Iterator[tuple[tuple[str | int, ...], YamlMap]]:
    """Each step, with the keys that lead to it from `owner`."""
    steps = owner.get(key)
    for index, step in enumerate(steps if isinstance(steps, list) else ()):
        spend(2)
        if isinstance(step, YamlMap) and "parallel" in step:
            for path, inner in steps_by_path(step, "parallel"):
                spend(1)
                yield (key, index, *path), inner
        elif isinstance(step, YamlMap):
            yield (key, index), step


def job_name(job_id: str, node: YamlMap, shown: tuple[str, ...], contexts: Contexts) -> str:
    """One part of a job's full name. `shown` are its matrix values."""
    written = to_text(node.get("name"))
    name = render(written, contexts).strip() or job_id
    if shown and not reads_matrix(written):
        spend_on_text(sum(map(len, shown)))
        name += f" ({', '.join(shown)})"
    return cut_name(name)


def cut_name(name: str) -> str:
    return name if len(name) <= MAX_NAME_PART else name[: MAX_NAME_PART - 3] + "..."


def reads_matrix(text: str) -> bool:
    return any(
        isinstance(node, Context) and node.name in ("matrix", "strategy")
        for expression in parse_template(text).expressions
        for node in expression.tree.walk()
    )


def runner_of(node: YamlMap, contexts: Contexts) -> tuple[tuple[str, ...], str | None]:
    """The labels and the group under `runs-on`. An unknown label stays an expression."""
    written = node.get("runs-on")
    labels, group = resolve(written, contexts), None
    if isinstance(labels, dict):
        group = to_text(labels.get("group")) or None
        labels = labels.get("labels")
    elif isinstance(labels, Unknown):
        labels = render(to_text(written), contexts)
    return tuple(filter(None, _flat_texts(labels))), group


def _flat_texts(value: object) -> list[str]:
    spend(1)
    if isinstance(value, list):
        return [text for item in value for text in _flat_texts(item)]
    return [to_text(value)]


def environment_of(node: YamlMap, contexts: Contexts) -> str | None:
    written = node.get("environment")
    value = resolve(written.get("name") if isinstance(written, dict) else written, contexts)
    return to_text(value.get("name") if isinstance(value, dict) else value) or None


def evaluated_concurrency(written: Concurrency | None, contexts: Contexts) -> Concurrency | None:
    group = render(written.group, contexts) if written else ""
    if not written or not group:
        return None
    return Concurrency(
        group, is_set(written.cancel_in_progress, contexts), render(written.queue, contexts)
    )


def is_set(flag: object, contexts: Contexts) -> bool:
    """Whether a boolean key, which may be an expression, is known to be true."""
    value = resolve(flag, contexts)
    return value != "false" and truth(value) is True


def job_outputs(node: YamlMap, env: Mapping[str, object], contexts: Contexts) -> dict[str, object]:
    """A job's outputs. No step runs, so a step's output is its input of the same name."""
    if not node.get("outputs"):
        return {}
    steps = Partial("steps")
    known = {**contexts, "steps": steps}
    known["env"] = Partial("env", _texts(env, known) | _texts(node.get("env"), known))
    for step in written_steps(node):
        if step_id := to_text(step.get("id")):
            spend(5 + len(step_id) // 16)
            term = f"steps.{step_id.lower()}"
            outputs: Mapping[str, object] = {}
            if _step_runs(step, known) is not False:
                outputs = Partial(f"{term}.outputs", _texts(step.get("with"), known))
            steps[step_id] = Partial(term, {"outputs": outputs})
    return _texts(node["outputs"], known)


def _texts(written: object, contexts: Contexts) -> dict[str, object]:
    """The values of a mapping as strings. One that cannot be worked out here is unknown."""
    texts: dict[str, object] = {}
    for name, node in written.items() if isinstance(written, Mapping) else ():
        try:
            texts[name] = as_string(resolve(node, contexts))
        except ExpressionError:
            texts[name] = Unknown(name)
    return texts


def _step_name(step: YamlMap, contexts: Contexts) -> str:
    name = to_text(step.get("name"))
    if not name:
        name = "Run " + to_text(step.get("uses") or step.get("run")).strip().partition("\n")[0]
    with suppress(ExpressionError):
        return render(name, contexts)
    return name


def _step_runs(step: YamlMap, contexts: Contexts) -> bool | None:
    with suppress(ExpressionError):
        return holds(step.get("if"), contexts, ALL_WELL)
    return None
