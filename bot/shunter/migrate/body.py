"""Edits to everything in a file but its triggers: expressions, and the determinator's jobs."""

from collections.abc import Sequence

from shunter.migrate.gates import ancestors, conjuncts, follows_skips
from shunter.migrate.rewrite import Rewriter
from shunter.migrate.sources import Role, Source
from shunter.migrate.text import Editor, Path, Splice
from shunter.migrate.text.literals import one_line
from shunter.migrate.text.spans import spliced
from shunter.workflows.expressions import parse, parse_template
from shunter.workflows.expressions.syntax import Logical
from shunter.workflows.workflow import needed_ids
from shunter.yamldoc import YamlMap


def rewritten_body(source: Source, rewriter: Rewriter, removes_determinator: bool) -> str:
    edits: dict[Path, list[Splice]] = {}
    for site in source.kept_sites:
        for each in site.template.expressions:
            for splice in rewriter.splices(
                site.text[each.start : each.end], site.role, site.guards
            ):
                moved = Splice(each.start + splice.start, each.start + splice.end, splice.text)
                edits.setdefault(site.path, []).append(moved)
    removes_determinator = removes_determinator and bool(source.determinators)
    if not edits and not removes_determinator:
        return source.text
    editor = Editor(source.text)
    if removes_determinator:
        _remove_determinators(source, editor, rewriter, edits)
    for path, splices in edits.items():
        editor.splice(path, splices)
    return editor.result()


def _remove_determinators(
    source: Source, editor: Editor, rewriter: Rewriter, edits: dict[Path, list[Splice]]
) -> None:
    removed = source.determinators
    editor.remove(("jobs",), [job_id for job_id in source.jobs if job_id.lower() in removed])
    for job_id, parts in _inherited_conditions(source).items():
        parts = [spliced(part, rewriter.splices(part, Role.CONDITION)) for part in parts]
        _add_condition(editor, job_id, source.jobs[job_id], parts, edits)
    for job_id, job in source.jobs.items():
        if job_id.lower() not in removed:
            drop_needs(editor, job_id, needed_ids(job), removed)


def _inherited_conditions(source: Source) -> dict[str, list[str]]:
    """For each job that a determinator's `if` held back, the parts that its own `if` lacks."""
    removed, before = source.determinators, ancestors(source.jobs)
    inherited: dict[str, list[str]] = {}
    carriers: dict[str, set[str]] = {}
    for job_id, job in source.jobs.items():
        key = job_id.lower()
        if key in removed or not follows_skips(job.get("if")):
            continue
        direct = {name.lower() for name in needed_ids(job)}
        carriers[key] = before[key] & removed.keys()
        carried = {name for earlier in before[key] for name in carriers.get(earlier, ())}
        own = {one_line(part) for part in conjuncts(job.get("if"))}
        parts = [
            one_line(part)
            for name, determinator in removed.items()
            if name in carriers[key] and (name in direct or name not in carried)
            for part in conjuncts(determinator.get("if"))
        ]
        if missing := [part for part in dict.fromkeys(parts) if part not in own]:
            inherited[job_id] = missing
    return inherited


def _add_condition(
    editor: Editor, job_id: str, job: YamlMap, parts: list[str], edits: dict[Path, list[Splice]]
) -> None:
    path, own = ("jobs", job_id, "if"), job.get("if")
    is_alone = len(parts) == 1 and not isinstance(own, str)
    condition = parts[0] if is_alone else " && ".join(map(as_operand, parts))
    if own is False:
        return
    if not isinstance(own, str) or not conjuncts(own):
        text = "${{ " + condition + " }}" if condition.startswith(("!", "'")) else condition
        if "if" in job:
            editor.set_value(path, text)
        else:
            editor.add_after(("jobs", job_id, "needs"), {"if": text})
        return
    expression = parse_template(own, True).expressions[0]
    start, end = expression.start + expression.tree.start, expression.start + expression.tree.end
    inner = edits.get(path, [])
    rewritten = parse_template(spliced(own, inner), True).expressions[0].tree
    if isinstance(rewritten, Logical) and rewritten.operator == "||":
        edits[path] = [Splice(start, start, f"{condition} && ("), *inner, Splice(end, end, ")")]
    else:
        edits[path] = [Splice(start, start, f"{condition} && "), *inner]


def drop_needs(
    editor: Editor, job_id: str, needed: Sequence[str], removed: dict[str, YamlMap]
) -> None:
    """A job takes over what the determinator itself needed."""
    dropped = [index for index, name in enumerate(needed) if name.lower() in removed]
    if not dropped:
        return
    kept = [name for name in needed if name.lower() not in removed]
    wanted = list(dict.fromkeys(_without(needed, removed)))
    path = ("jobs", job_id, "needs")
    if not wanted:
        editor.remove(("jobs", job_id), ["needs"])
    elif wanted == kept:
        editor.remove(path, dropped)
    else:
        editor.set_value(path, wanted[0] if len(wanted) == 1 else wanted)


def _without(needed: Sequence[str], removed: dict[str, YamlMap]) -> list[str]:
    names: list[str] = []
    for name in needed:
        job = removed.get(name.lower())
        names += [name] if job is None else dict.fromkeys(_without(needed_ids(job), removed))
    return names


def as_operand(part: str) -> str:
    tree = parse(part)
    return f"({part})" if isinstance(tree, Logical) and tree.operator == "||" else part
