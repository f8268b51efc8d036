import pytest

from shunter.validate import check_repository
from tests.scenarios.project import CONFIG, LINT, WORKFLOWS, job, native, path

FILES = WORKFLOWS | LINT | {"nightly.yml": native("Nightly", job("a"), on="workflow_dispatch")}


def findings(config):
    files = {path(name): text.encode() for name, text in FILES.items()} | {CONFIG: config.encode()}
    found = [each for each in check_repository(files) if each.file == CONFIG]
    return [f"{each.severity} {each.line}: {each.cause} {each.remedy}" for each in found]


def test_watched_and_listed_workflows_can_be_named():
    config = "workflows: {pull.yml: {after: [lint.yml, cuda.yml]}, cuda.yml: }"
    assert findings(config + "\ncancel_on_failure: [lint.yml, cuda.yml]") == []


@pytest.mark.parametrize(
    ("config", "start", "part"),
    [
        ("workflows:\n  pull.yml:\n    after: lnt.yml", "error 3", "Did you mean `lint.yml`?"),
        ("workflows:\n  pull.yml:\n    after: lint", "error 3", "such as `pull.yml`"),
        ("\ncancel-on-failure: [lnt.yml]", "error 2", "Did you mean `lint.yml`?"),
        ("workflows:\n  pull.yml: {after: pull.yml}", "error 2", "`pull.yml` after `pull.yml`"),
        (
            "workflows:\n  pull.yml: {after: cuda.yml}\n  cuda.yml: {after: trunk.yml}\n"
            "  trunk.yml: {after: [lint.yml, pull.yml]}",
            "error 2",
            "`pull.yml` after `cuda.yml` after `trunk.yml` after `pull.yml`",
        ),
        ("workflows: {pull.yml: {after: nightly.yml}}", "warning 1", "does not count toward `CI`"),
    ],
)
def test_a_name_that_cannot_work_is_reported(config, start, part):
    (finding,) = findings(config)
    assert finding.startswith(start)
    assert part in finding
