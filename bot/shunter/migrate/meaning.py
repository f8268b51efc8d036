"""What an expression comes to in a scenario, in a form that can be compared."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from shunter.migrate.routing_workflow import JOB_ID
from shunter.migrate.scenarios import Scenario
from shunter.migrate.sources import Role
from shunter.workflows import ExpressionError, Unknown
from shunter.workflows.expressions import Evaluator, Partial, Status, holds, to_text, truth
from shunter.workflows.expressions.syntax import Node, property_path
from shunter.workflows.expressions.values import is_collection, to_term

ANY_STATUS = Status(Unknown("success()"), Unknown("failure()"), Unknown("cancelled()"))

# Shunter sends a label's name alone, which is what `toJSON(labels)` is written for.
_REST_OF_LABEL = ", ...pull_request.labels}"


@dataclass(frozen=True, slots=True)
class View:
    """One file's contexts in a scenario, before and after."""

    scenario: Scenario
    before: Mapping[str, object]
    after: Mapping[str, object]

    def meanings(self, old: Node, new: Node, role: Role) -> tuple[str, str]:
        before, after = meaning(old, self.before, role), meaning(new, self.after, role)
        before = before.replace(_REST_OF_LABEL, "}")
        after = after.replace(_REST_OF_LABEL, "}")
        return before, self.scenario.same_ref(after) if role is Role.OWN_REF else after

    def agrees(self, old: Node, new: Node, role: Role) -> bool:
        before, after = self.meanings(old, new, role)
        return before == after


def meaning(node: Node, contexts: Mapping[str, object], role: Role) -> str:
    try:
        value = Evaluator(_seen_by(node, contexts), ANY_STATUS).value(node)
    except ExpressionError as error:
        return f"an error ({error})"
    if role is Role.CONDITION and (known := truth(value)) is not None:
        return to_text(known)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if role is Role.TYPED and is_number:
        return f"the number {to_text(value)}"
    return to_term(value) if is_collection(value) else to_text(value)


def _seen_by(node: Node, contexts: Mapping[str, object]) -> Mapping[str, object]:
    """Leaves the routing job out of `needs.*` and `toJSON(needs)`.

    It was only added where one more job that passes makes no difference, so it may go again.
    """
    needs = contexts.get("needs")
    if not isinstance(needs, Partial) or JOB_ID not in needs:
        return contexts
    if any(property_path(part) == ("needs", JOB_ID) for part in node.walk()):
        return contexts
    others = {name: job for name, job in needs.items() if name != JOB_ID}
    return {**contexts, "needs": Partial(needs.term, others)}


def never_runs(guards: Iterable[object], contexts: Mapping[str, object]) -> bool:
    """Whether one of the conditions around something is certainly false."""
    with suppress(ExpressionError):
        return any(holds(guard, contexts, ANY_STATUS) is False for guard in guards)
    return False
