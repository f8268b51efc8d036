"""Package managers, containers and version control."""

from shunter.joblogs.rules import Role, Rule

_NPM = r"^npm (?:ERR!|error)"

TOOLS = {
    "pip, uv and conda": (
        Rule(
            Role.ERROR,
            r"^ERROR: (?:Could not find a version|No matching dist|Cannot install|ResolutionImp)",
            "build",
            bonus=4,
        ),
        Rule(
            Role.ERROR,
            r"^(?:× (?:No solution found|Failed to)|\w*(?:PackagesNotFound|Unsatisfiable)Error"
            r"|ResolvePackageNotFound|(?:error|critical) +libmamba )",
            "build",
            message=3,
            after=6,
        ),
        Rule(Role.TARGET, r"^ERROR: Failed building wheel for ", "build", bonus=6),
        Rule(
            Role.WRAPPER,
            r"^(?:error: (?:subprocess-exited|metadata-generation|failed-wheel)|"
            r"(?:ERROR: )?Failed to build |× .* did not run succ)",
            "build",
        ),
        Rule(
            Role.NOISE,
            r"^(?:ERROR: pip's dependency resolver|note: This error originates"
            r"|Requirement already)",
        ),
    ),
    "tox and nox": (
        Rule(Role.WRAPPER, r"^(?:nox > .* failed|\S+: (?:FAIL code|exit) \d+|evaluation failed)"),
    ),
    "npm, yarn and pnpm": (
        Rule(
            Role.WRAPPER,
            rf"{_NPM}(?: *$| (?:code|errno|syscall|path|command|workspace|location|Lifecycle"
            r"|A complete log|Exit status|Failed at the|This is probably not"
            r"|\S+@\S+ [\w:-]+: `\S+)\b)",
            bonus=-5,
        ),
        Rule(Role.WRAPPER, r"ELIFECYCLE|ERR_PNPM_RECURSIVE_\w+_FAIL|ERROR +run failed: command"),
        Rule(Role.NOISE, r"^npm (?:warn|WARN|notice) "),
        Rule(Role.ERROR, rf"{_NPM} +\S|\bERR_PNPM_\w+|YN00(?:01|09|28|35): ", "build"),
    ),
    "apt": (Rule(Role.ERROR, r"^E: [A-Z]", "build"),),
    "docker": (
        Rule(Role.TARGET, r"ERROR: .*process \".* did not complete successfully", "build"),
        Rule(
            Role.ERROR,
            r"toomanyrequests|Cannot connect to the Docker daemon",
            "infrastructure",
            bonus=4,
        ),
        Rule(
            Role.ERROR, r"Error response from daemon: |manifest unknown|pull access denied", bonus=4
        ),
        Rule(Role.ERROR, r"failed to solve: ", "build"),
    ),
    "git and gh": (
        Rule(
            Role.ERROR,
            r"^(?:CONFLICT \(.+\): |! \[(?:remote )?rejected\] |remote: Permission )",
            bonus=4,
        ),
        Rule(Role.ERROR, r"^gh: .*\(HTTP \d+\)"),
    ),
}
