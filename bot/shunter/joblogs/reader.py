"""A whole job's log: which steps failed, and what each says."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from shunter.joblogs.diagnosis import MAX_CAUSES, diagnose
from shunter.joblogs.finding import Finding
from shunter.joblogs.hits import Budget, scan
from shunter.joblogs.matching import LogRule, Matcher
from shunter.joblogs.rules import Role
from shunter.joblogs.signature import digest
from shunter.joblogs.steps import Block, Blocks, Step, Steps
from shunter.joblogs.text import decode

_MAX_STEPS = 12  # with an error
_DENSE_COLOURS = 4000  # such a block costs less to keep than to look into
_TELLING = {Role.CUSTOM, Role.TEST, Role.CRASH, Role.DIAGNOSTIC, Role.ERROR, Role.TARGET}


class LogReader:
    """Takes a log in chunks of any size, in bounded memory and in time linear in its length.

    Once `out_of_time` returns true, only the end of a step is read, and the finding is partial.
    """

    def __init__(
        self, rules: Sequence[LogRule] = (), *, out_of_time: Callable[[], bool] = lambda: False
    ) -> None:
        self._matcher = Matcher(rules)
        self._budget = Budget(out_of_time)
        self._blocks = Blocks()
        self._steps = Steps(self._matters)
        self._failed: list[Finding] = []
        self._passed: list[Finding] = []  # steps that logged an error and went on

    def feed(self, chunk: bytes) -> None:
        for block in self._blocks.feed(chunk):
            self._read(block)

    def finish(self) -> Finding:
        for block in self._blocks.finish():
            self._read(block)
        last = self._steps.current
        if not self._full and (last.has_error or not self._failed):
            self._judge(last, is_last=True)
        findings = self._failed or sorted(self._passed, key=lambda each: each.headline is None)[:1]
        # The first failure is mostly the cause of the others. But a step may have been allowed
        # to fail, which its log does not say, so failing tests and compile errors come first.
        main = next((each for each in findings if each.tests or _has_diagnostic(each)), findings[0])
        causes = sorted({cause for each in findings for cause in each.causes})
        # That another step failed in silence is itself something to compare.
        causes += [digest([each.signature]) for each in findings if causes and not each.causes]
        tests = dict.fromkeys(test for each in [main, *findings] for test in each.tests)
        return replace(
            main,
            tests=tuple(tests)[:MAX_CAUSES],
            causes=tuple(causes[: 2 * MAX_CAUSES]) if main.causes else (),
            partial=self._full
            or len(causes) > 2 * MAX_CAUSES
            or any(each.partial for each in findings),
        )

    @property
    def _full(self) -> bool:
        return len(self._failed) + len(self._passed) >= _MAX_STEPS

    def _read(self, block: Block) -> None:
        if self._full:
            return
        for step in self._steps.feed(block):
            self._judge(step, is_last=False)
            if self._full:
                return

    def _judge(self, step: Step, *, is_last: bool) -> None:
        found = scan(step.blocks, self._matcher, self._budget)
        found.partial |= step.partial
        # An action fails by logging an error. A script fails only by its exit code, or by being
        # stopped: a problem matcher tags lines of scripts that pass, too.
        stopped = any(hit.role is Role.RUNNER for hit in found.hits)
        failed = step.has_error and (step.ended or stopped or is_last or not found.is_script)
        (self._failed if failed else self._passed).append(diagnose(found, failed=failed))

    def _matters(self, block: Block) -> bool:
        if self._budget.out_of_time() or block.data.count(b"\x1b") > _DENSE_COLOURS:
            return True
        return not _TELLING.isdisjoint(self._matcher.roles_in(decode(block.data)))


def _has_diagnostic(finding: Finding) -> bool:
    return finding.kind in ("build", "lint") and bool(finding.locations)


def explain(log: bytes | str | Iterable[bytes], rules: Sequence[LogRule] = ()) -> Finding:
    """Say why a job failed, from its log or the chunks of its log."""
    if isinstance(log, str):
        log = log.encode(errors="replace")
    reader = LogReader(rules)
    for chunk in [log] if isinstance(log, bytes) else log:
        reader.feed(chunk)
    return reader.finish()
