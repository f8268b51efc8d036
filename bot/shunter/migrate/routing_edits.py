"""Brings one workflow file in line with its plan: `runs-on`, `needs`, inputs, the routing job.

It edits only what differs, so it serves a first run and a later one alike.
"""

import re
from collections.abc import Mapping

from shunter.config.inputs import RUNNERS_INPUT
from shunter.migrate.body import as_operand, drop_needs
from shunter.migrate.gates import conjuncts, job_guards
from shunter.migrate.routing import FilePlan
from shunter.migrate.routing_workflow import DETERMINATOR_INPUTS, JOB_ID, PATH
from shunter.migrate.runs_on import SOURCES, SPARE_INPUT, is_wired, is_wiring, unwired, wired
from shunter.migrate.scenarios import OUR_MARK
from shunter.migrate.sources import Source, is_router
from shunter.migrate.text import Editor, Path, Span, Verbatim
from shunter.migrate.text.emit import value_lines
from shunter.migrate.text.literals import one_line
from shunter.migrate.triggers import with_inputs_declared
from shunter.workflows.calls import local_callee, passed_inputs
from shunter.workflows.expressions import parse_template
from shunter.workflows.workflow import needed_ids
from shunter.yamldoc import YamlMap

_READS_CHECKS = {"checks": "read"}
_ALL_NEEDS = re.compile(r"\bneeds\s*(?:\.\s*\*|\[\s*\*|\))", re.IGNORECASE)
# What a job may do with all of its `needs` that one more, which passes, would upset.
_MINDS_ONE_MORE = re.compile(
    r"""contains\((?:\s*\w+\()?\s*needs(?:\.\*\.result)?\s*(?:,\s*'[^']*')?\)?\s*,\s*'\W*success"""
    r"""|join\(\s*needs\.\*\.result[^)]*\)\s*[!=]="""
    r"""|\bsuccess["']?[, ] ?["']?success\b"""
    # A string of JavaScript or Python would lose the backslashes in the table's JSON.
    r"""|(?:`|(?<!r)'{3}|(?<!r)"{3})\s*\$\{\{\s*toJSON\(\s*needs\s*\)""",
    re.IGNORECASE,
)
_OF_ONE_JOB = re.compile(r"\b(?:needs|matrix|strategy)\b", re.IGNORECASE)


def input_name(source: Source, event: str = "workflow_call") -> str:
    """The input by which a file gets the table."""
    declared = source.at(("on", event, "inputs"))
    own = declared.get(RUNNERS_INPUT) if isinstance(declared, dict) else None
    if event == "workflow_dispatch" or own is None or OUR_MARK in str(own):
        return RUNNERS_INPUT
    is_table = f"fromJSON(inputs.{RUNNERS_INPUT} || '{{}}')[" in source.text
    return RUNNERS_INPUT if is_table else SPARE_INPUT


def routed(source: Source, plan: FilePlan, files: Mapping[str, Source]) -> Source:
    """`files` holds those that it calls. Raises `InputError` if GitHub would refuse the result."""
    source = source.with_text(_FileEdit(source, plan, files).text())
    wanted = {"workflow_dispatch": plan.is_dispatched, "workflow_call": plan.is_called}
    for event, is_wanted in wanted.items():
        path, name = ("on", event, "inputs"), input_name(source, event)
        declared = source.at(path)
        declared = declared if isinstance(declared, dict) else {}
        if is_wanted and name not in declared:
            source = source.with_text(with_inputs_declared(source, [name], event))
        elif not is_wanted and OUR_MARK in str(declared.get(name)):
            if _is_read_by_hand(source, ("jobs",), f"inputs.{name}"):
                continue
            editor = Editor(source.text)
            editor.remove(*((path, [name]) if len(declared) > 1 else (path[:-1], ["inputs"])))
            source = source.with_text(editor.result())
    return source


def _is_read_by_hand(source: Source, path: Path, name: str) -> bool:
    """Whether `name` is read under `path`, in a place that `migrate` does not wire."""
    for site in source.sites_under(path):
        job = source.jobs[str(site.path[1])]
        is_ours = is_wiring(site.path) and ("runs-on" in job or local_callee(job))
        if name in site.text and not is_ours:
            return True
    return False


class _FileEdit:
    def __init__(self, source: Source, plan: FilePlan, files: Mapping[str, Source]) -> None:
        self._source, self._plan, self._files = source, plan, files
        self._editor = Editor(source.text)
        names = [RUNNERS_INPUT] * plan.is_dispatched + [input_name(source)] * plan.is_called
        self._inputs = [f"inputs.{name}" for name in dict.fromkeys(names)]
        self._routers = plan.drop_ins | {key for key, job in source.jobs.items() if is_router(job)}
        self._asking: list[str] = []  # the jobs that need the routing job which `migrate` adds

    def text(self) -> str:
        done: set[Span] = set()
        for job_id, job in self._source.jobs.items():
            span = self._editor.find(("jobs", job_id))
            if job_id in self._plan.drop_ins:
                self._drop_in(job_id, job)
            elif job_id not in self._routers and span not in done:
                self._job(job_id, job)
            done.add(span)  # a job that is an alias of another is edited with it
        self._routing_job()
        return self._editor.result()

    def _job(self, job_id: str, job: YamlMap) -> None:
        plan, needed = self._plan, needed_ids(job)
        sources, router = list(self._inputs), None
        if job_id not in plan.jobs and job_id not in plan.calls:
            sources = []
        elif plan.is_routed and not self._minds_one_more_need(job_id):
            router = next((name for name in needed if name in self._routers), JOB_ID)
            sources.append(f"needs.{router}.outputs.{RUNNERS_INPUT}")
        if "runs-on" in job:
            self._runs_on(job_id, job, " || ".join(sources))
        elif callee := self._files.get(local_callee(job) or ""):
            self._hand_on(job_id, job, callee, " || ".join(sources))
        is_read = _is_read_by_hand(self._source, ("jobs", job_id), f"needs.{JOB_ID}.")
        is_read = is_read or f"needs.{JOB_ID}.outputs.label" in str(job)
        if router == JOB_ID or (is_read and JOB_ID in needed):
            self._asking.append(job_id)
            self._need(job_id, job)
        elif JOB_ID in self._routers:
            drop_needs(self._editor, job_id, needed, {JOB_ID: self._source.jobs[JOB_ID]})

    def _minds_one_more_need(self, job_id: str) -> bool:
        path, source = ("jobs", job_id), self._source
        scripts = (text for s in source.steps if s.path[:2] == path for text, _ in s.scripts)
        text = "\n".join([*(site.text for site in source.sites_under(path)), *scripts])
        return bool(_ALL_NEEDS.search(text) and _MINDS_ONE_MORE.search(text))

    def _runs_on(self, job_id: str, job: YamlMap, sources: str) -> None:
        old = job["runs-on"]
        new = wired(old, sources, self._plan.jobs[job_id]) if sources else unwired(old)
        if new != old and (sources or not is_wired(new)):
            self._editor.set_value(("jobs", job_id, "runs-on"), new)

    def _hand_on(self, job_id: str, job: YamlMap, callee: Source, sources: str) -> None:
        path, name, passed = ("jobs", job_id), input_name(callee), passed_inputs(job)
        value = "${{ " + sources + " }}"
        is_ours = SOURCES.fullmatch(str(passed.get(name)).strip("${ }"))
        if (
            passed.get(name) == value
            or (name in passed and not is_ours)
            or not (sources or is_ours)
        ):
            return
        others = {key: item for key, item in passed.items() if key != name}
        if not sources and not others:
            self._editor.remove(path, ["with"])
        elif "with" not in job:
            self._editor.add_after((*path, "uses"), {"with": {name: value}})
        elif not passed or self._editor.is_alias_or_anchor((*path, "with")):
            self._editor.set_value((*path, "with"), others | ({name: value} if sources else {}))
        elif not sources:
            self._editor.remove((*path, "with"), [name])
        elif name in passed:
            self._editor.set_value((*path, "with", name), value)
        else:
            self._editor.add_entries((*path, "with"), {name: value})

    def _need(self, job_id: str, job: YamlMap) -> None:
        path, needed = ("jobs", job_id, "needs"), needed_ids(job)
        if JOB_ID in needed:
            return
        if "needs" not in job:
            below = "runs-on" if "runs-on" in job else "uses"
            self._editor.add_entries(path[:-1], {"needs": JOB_ID}, before=below)
        elif needed and isinstance(job["needs"], list) and not self._editor.is_shared(path):
            self._editor.add_item(path, JOB_ID)
        else:
            self._editor.set_value(path, [*needed, JOB_ID])

    def _drop_in(self, job_id: str, job: YamlMap) -> None:
        path = ("jobs", job_id)
        self._editor.set_value((*path, "uses"), f"./{PATH}")
        passed = passed_inputs(job)
        unknown = [name for name in passed if name.lower() not in DETERMINATOR_INPUTS]
        gone = ["secrets"] * ("secrets" in job) + ["with"] * (0 < len(passed) == len(unknown))
        self._editor.remove(path, gone)
        if unknown and "with" not in gone:
            self._editor.remove((*path, "with"), unknown)
        if permissions := self._permissions():
            if "permissions" in job:
                self._editor.set_value((*path, "permissions"), _READS_CHECKS)
            else:
                self._editor.add_after((*path, "uses"), permissions)

    def _permissions(self) -> dict[str, object]:
        """GitHub refuses a run in which a called job asks for more than its caller has."""
        return {} if self._source.is_shared else {"permissions": _READS_CHECKS}

    def _routing_job(self) -> None:
        old = self._source.jobs.get(JOB_ID) if JOB_ID in self._routers else None
        common = self._common_conditions()
        condition = "${{ " + " && ".join(common) + " }}"
        if not self._asking:
            if old is not None:
                self._editor.remove(("jobs",), [JOB_ID])
        elif old is None:
            job = {"if": condition} if common else {}
            new = job | {"uses": f"./{PATH}"} | self._permissions()
            entry = {JOB_ID: Verbatim(new, (*value_lines(new, self._editor.step), ""))}
            self._editor.add_entries(("jobs",), entry, before=next(iter(self._source.raw["jobs"])))
        elif not set(_parts(old.get("if"))) <= set(common):
            self._editor.remove(("jobs", JOB_ID), ["if"])

    def _common_conditions(self) -> list[str]:
        """What all who ask depend on. A run that skips them all then still skips every job."""
        jobs = {key: YamlMap() if key == JOB_ID else job for key, job in self._source.jobs.items()}
        earlier = job_guards(jobs)
        common: list[str] | None = None
        for job_id in self._asking:
            guards = (*earlier[job_id.lower()], jobs[job_id].get("if"))
            parts = [part for guard in guards for part in _parts(guard)]
            common = [part for part in dict.fromkeys(parts) if common is None or part in common]
        return [
            part
            for part in common or ()
            if not _OF_ONE_JOB.search(part) and not parse_template(part, True).checks_status
        ]


def _parts(condition: object) -> list[str]:
    return [as_operand(one_line(part)) for part in conjuncts(condition)]
