"""Linters, formatters, type checkers and audits."""

from shunter.joblogs.rules import Role, Rule

_PYTHON = r"(?P<path>\S+\.(?:pyi?|ipynb)):(?P<line>\d+)"

TOOLS = {
    "ruff, flake8 and pylint": (
        Rule(Role.DIAGNOSTIC, rf"^{_PYTHON}:\d+: [A-Z]+\d+\b", "lint"),
        Rule(
            Role.DIAGNOSTIC,
            r"^[A-Z]{1,5}\d{3,4} (?:\[\*\] )?[A-Z`]",
            "lint",
            bonus=-4,
            message=1,
            after=5,
        ),
        Rule(Role.SUMMARY, r"^Found \d+ errors?\b", "lint"),
        Rule(Role.PASSED, r"^All checks passed!"),
    ),
    "mypy and pyright": (
        Rule(Role.DIAGNOSTIC, rf"^{_PYTHON}(?::\d+)*(?::| -) error:", "lint"),
        Rule(Role.PASSED, r"^Success: no issues found"),
    ),
    "black, isort and ruff format": (
        Rule(
            Role.DIAGNOSTIC,
            r"^(?:[Ww]ould reformat:? \S+|ERROR: \S+ Imports are incorrectly)",
            "lint",
        ),
        Rule(
            Role.DIAGNOSTIC, r"^unformatted: File would be reformatted", "lint", message=1, after=8
        ),
        Rule(Role.SUMMARY, r"^\d+ files? would be reformatted", "lint"),
    ),
    "pre-commit": (
        Rule(Role.TARGET, r"^\S.*\.{3,}Failed$", "lint", bonus=16, after=8),
        Rule(Role.NOISE, r"\.{3,}(?:\(no files to check\))?(?:Passed|Skipped)$"),
    ),
    "lintrunner": (
        Rule(Role.DIAGNOSTIC, r"^>>> Lint for \S+:", "lint", bonus=1, after=8),
        Rule(
            Role.DIAGNOSTIC,
            r"^(?:Error|Warning) \([A-Z][A-Z\d_-]+\) \S",
            "lint",
            message=2,
            after=6,
        ),
    ),
    "eslint": (
        Rule(Role.DIAGNOSTIC, r"^(?P<line>\d+):\d+ +(?:error|✖) +\S", "lint", before=2),
        Rule(Role.SUMMARY, r"^✖ \d+ problems?", "lint"),
        Rule(Role.ERROR, r"^ESLint found too many warnings", "lint", before=8),
    ),
    "prettier": (
        Rule(Role.DIAGNOSTIC, r"^\[warn\] \S+\.\w+$", "lint"),
        Rule(Role.TARGET, r"Code style issues (?:were )?found", "lint", before=5),
    ),
    "biome": (
        Rule(Role.DIAGNOSTIC, r"^\S+ (?:lint/\S+|format|organizeImports) .*━━", "lint", after=8),
    ),
    "oxlint": (Rule(Role.DIAGNOSTIC, r"^[x×] [\w-]+\([\w/-]+\): ", "lint", after=6),),
    "rustfmt": (
        Rule(
            Role.DIAGNOSTIC, r"^Diff in (?P<path>\S+?)(?::| at line )(?P<line>\d+)", "lint", after=8
        ),
    ),
    "cargo-semver-checks": (Rule(Role.DIAGNOSTIC, r"^--- failure \w+: ", "lint", after=10),),
    "golangci-lint": (
        Rule(
            Role.DIAGNOSTIC, r"^(?P<path>\S+\.go):(?P<line>\d+):(?:\d+:)? .* \([a-z]\w+\)$", "lint"
        ),
    ),
    "clang-format and clang-tidy": (
        Rule(
            Role.DIAGNOSTIC,
            r"^(?P<path>\S+):(?P<line>\d+):\d+: \w+: .*(?:clang-format-violations"
            r"|-warnings-as-errors)\]",
            "lint",
        ),
    ),
    "shellcheck": (Rule(Role.DIAGNOSTIC, r"\^-*\^? SC\d+\b", "lint", before=2),),
    "rubocop": (Rule(Role.DIAGNOSTIC, r"^(?P<path>\S+):(?P<line>\d+):\d+: [CWEF]: ", "lint"),),
    "markdownlint": (
        Rule(Role.DIAGNOSTIC, r"^(?P<path>\S+\.md):(?P<line>\d+)\S* (?:error )?MD\d+", "lint"),
    ),
    "codespell": (Rule(Role.DIAGNOSTIC, r"^(?P<path>\S+):(?P<line>\d+): \S+ ==> \S", "lint"),),
    "sphinx": (
        Rule(
            Role.DIAGNOSTIC,
            r"^(?P<path>\S+\.(?:rst|md|py)):.*?(?P<line>\d*): (?:WARNING|ERROR|CRITICAL): ",
            "build",
            bonus=-14,
        ),
    ),
    "mkdocs": (Rule(Role.VAGUE, r"^(?:WARNING|ERROR) +-  \S", "build", bonus=14),),
    "git diff --exit-code": (
        Rule(
            Role.VAGUE,
            r"^(?:diff --git a/|--- (?:a/|\S+\t)|modified: +\S)",
            "lint",
            bonus=6,
            after=12,
            generic=True,  # it names the file, and not what differs
        ),
    ),
    "audits": (
        Rule(Role.VAGUE, r"\b(?:CVE-\d{4}-\d+|GHSA-\w{4}-\w{4})", "lint", bonus=4),
        Rule(Role.ERROR, r"^│ (?:low|moderate|high|critical) +│", "lint", after=8),
        Rule(
            Role.ERROR, r"^Severity: (?:low|moderate|high|critical)$", "lint", message=1, before=2
        ),
        Rule(Role.ERROR, r"^(?:Vulnerability #\d+: |ID: +RUSTSEC-)", "lint", before=4, after=6),
        Rule(
            Role.SUMMARY, r"^(?:error: )?[1-9]\d* (?:\w+ severity )?vulnerabilit(?:y|ies)\b", "lint"
        ),
    ),
}
