"""The runner, the machine, the shell, languages, and the words that errors have in any tool."""

from shunter.joblogs.rules import Role, Rule

# The runner's own words. They are matched in annotations too.
RUNNER_LOST = r"lost communication with the server|received a shutdown signal"
TIMED_OUT = r"exceeded the maximum execution time|The action (?:'.*' )?has timed out"

NETWORK = (
    r"\b(?:ECONNRESET|ETIMEDOUT|EAI_AGAIN|ENOTFOUND)\b|Could not resolve host|Connection reset by"
    r"|Temporary failure (?:in name resolution|resolving)|TLS handshake timeout|i/o timeout"
    r"|(?i:connection|read|download has) timed out|unexpected disconnect|early EOF|socket hang up"
    r"|Bad Gateway|Service Unavailable|Gateway Time-?out|Too Many Requests|rate limit exceeded"
    r"|(?i:error|status|HTTP|status code):? \(?(?:429|50[0234])\b|Failed to download archive"
)
# An error that says that something failed, or how often, and not why.
NO_REASON = (
    r"(?i)\bexit(?:ed)?(?: with)?(?: (?:code|status))?\W{1,3}\d+\W*$"
    r"|\b(?:failed|failures?|errors|did not pass)\W*$"
    r"|\b(?:tests?|checks?|lint(?:ing)?|build|compilation) (?:has |have )?failed(?!: \S)"
    r"|\bfail(?:ed|ing) tests?\b(?!: \S)|\b(?:errors|issues|problems) (?:were )?found"
    r"|\b(?:found|have|with) (?:\d+|too many) (?:\w+ )?(?:error|issue|problem|violation|warning)"
    r"|\bsee (?:the )?(?:above|logs?|output|report)\b"
)
_THING = (
    r"(?:(?:the|some|one or more|\d+|unit|ci) )*(?:build|tests?|test (?:suite|run)|checks?|jobs?"
    r"|steps?|command|script|task|compilation|process|lint(?:ing)?|run)"
)

TOOLS = {
    "the runner": (
        Rule(Role.RUNNER, rf"##\[error\].*(?:{RUNNER_LOST})", "infrastructure", generic=True),
        Rule(Role.RUNNER, rf"##\[error\].*(?:{TIMED_OUT})", "timeout", before=6, generic=True),
        Rule(Role.TARGET, r"##\[error\]The operation was canceled", bonus=18, before=6),
        Rule(
            Role.TARGET, r"Process completed with exit code 124\b", "timeout", bonus=-10, before=6
        ),
        Rule(
            Role.TARGET,
            r"Process completed with exit code 137\b",
            "infrastructure",
            bonus=-10,
            before=6,
        ),
        Rule(Role.WRAPPER, r"Executing the custom container implementation failed", bonus=-10),
        Rule(Role.NOISE, r"^(?:##\[(?:warning|notice|debug|group|endgroup)\]|\[command\]|\++ )"),
    ),
    "exit codes": (
        Rule(
            Role.WRAPPER,
            r"^(?i:error:? )?(?:\[\w+\] )?(?i:(?:\w+ ){0,3}(?:completed|failed|exited|returned"
            r"|finished) with (?:non-zero |exit |error |status )*(?:code|status):? -?\d+)"
            r"(?:\.? *$|\. )",
        ),
        Rule(
            Role.WRAPPER,
            r"^(?:Error: )?(?:The process|[Cc]ommand) ['\"`].*(?:failed with exit"
            r"|returned non-zero exit)",
        ),
        Rule(Role.WRAPPER, r"^(?i:(?:got )?exit (?:code|status):? \d+)$|failed to run script step"),
        Rule(Role.TARGET, r"CalledProcessError: ", bonus=-2),
        Rule(
            Role.TARGET,
            r"^(?:\w*Error: |error: )?Command failed(?: with exit code \d+[^:]*)?: ",
            bonus=4,
        ),
        Rule(Role.WRAPPER, r"^(?:Final attempt failed|Attempt \d+ failed)\b.*exited with error"),
        Rule(
            Role.WRAPPER,
            rf"^(?i:\W*(?:(?:npm ERR|\w*error|fatal|info|result)\W+)?(?:{_THING} (?:has |have )?)?"
            r"(?:fail(?:ed|ure)?|error|aborted|something went wrong)(?: (?:in|after) [\dhms. ]+"
            r"|\W+see .*|: exit (?:code|status) \d+| with errors)?\W*)$",
        ),
    ),
    "the machine": (
        Rule(
            Role.CRASH,
            r"No space left on device|\bENOSPC\b|not enough space on the disk|Disk quota exceeded",
            "infrastructure",
            bonus=16,
        ),
        Rule(
            Role.CRASH,
            r"CUDA out of memory|heap out of memory|\b(?:OutOf)?MemoryError(?::|$)|std::bad_alloc",
            generic=True,
        ),
        Rule(
            Role.CRASH,
            r"^Killed$|\d+ Killed\b|Out of memory: Kill|OOMKilled|Cannot allocate memory"
            r"|signal: (?:9, SIGKILL|killed)",
            "infrastructure",
            generic=True,
        ),
    ),
    "crashes": (
        Rule(
            Role.CRASH,
            r"(?:ERROR|WARNING): \w+Sanitizer: |:\d+:\d+: runtime error: ",
            "test",
            bonus=2,
            after=6,
        ),
        Rule(Role.CRASH, r"^SUMMARY: \w+Sanitizer: ", "test", bonus=6),
        Rule(Role.CRASH, r"^Fatal Python error: |Windows fatal exception: ", after=6, generic=True),
        Rule(Role.CRASH, r"^==\d+== Invalid (?:read|write|free)", "test", message=2),
        Rule(Role.CRASH, r"terminate called after", message=1, after=6),
        Rule(Role.CRASH, r"Assertion .* failed\.", before=4),
        Rule(
            Role.CRASH,
            r"Segmentation fault|\bSIG(?:SEGV|ABRT|BUS|ILL|IOT)\b|\(core dumped\)",
            bonus=-2,
            before=4,
            generic=True,
        ),
        Rule(
            Role.CRASH,
            r"\bKeyboardInterrupt(?:$|: \S)|^timeout: sending signal|Timeout of \d+ms hit",
            "timeout",
            bonus=-4,
            before=4,
            generic=True,
        ),
    ),
    "the shell": (
        Rule(
            Role.ERROR,
            r": (?:command )?not found$|command not found: |is not recognized as (?:an? |the )"
            r"|: unbound variable|: syntax error|: error while loading shared libraries: "
            r"|: symbol lookup error: |^dyld\S*: ",
        ),
        Rule(
            Role.ERROR,
            r": (?:Permission denied|No such file or directory)$|^curl: \(\d+\) ",
            bonus=-6,
        ),
    ),
    "exceptions": (
        Rule(
            Role.ERROR,
            r"^(?:Caused by: |Exception in thread \".*\" |Uncaught )?(?:[\w$]+\.)*[A-Z]\w*"
            r"(?:Error|Exception|Failure|Expired)(?: \[\w+\])?(?::|$)",
            before=4,
        ),
        Rule(
            Role.ERROR,
            r"^(?:[a-z_]\w*\.)+(?:exc|exceptions|errors)\.[A-Z]\w+: |^Exception: ",
            before=4,
        ),
        Rule(Role.ERROR, r"^(?P<path>\S+\.rb):(?P<line>\d+):in .* \([A-Z][\w:]+\)$"),
        Rule(Role.ERROR, r"^PHP (?:Fatal|Parse) error: |^An error occurred \(\w+\) when calling"),
        Rule(Role.WRAPPER, r"^Traceback \(most recent call last\)", bonus=-10),
        Rule(Role.TARGET, r"\.ChildFailedError:"),
        Rule(
            Role.NOISE,
            r"^(?:File \".*\", line \d+|raise \w|During handling of the above|The above exception)",
        ),
    ),
    "any tool": (
        Rule(Role.ERROR, r"##\[error\].*\S", bonus=2, fallback=True),
        Rule(
            Role.ERROR,
            r"^(?:[\w./+-]+: )?(?i:(?:fatal )?error|fatal)(?:\[\w+\])?: +\S",
            bonus=-3,
            after=5,
            fallback=True,
        ),
        Rule(
            Role.VAGUE,
            r"^(?:\[?(?:ERROR|FATAL)\b|error |❌|✖|✗)|\b(?:FAIL|FAILURE|REGRESSION):",
            bonus=16,
        ),
        Rule(Role.VAGUE, NETWORK, bonus=10),
        Rule(Role.VAGUE, r"\b(?:FAIL|FAILED|ERROR|FATAL)\b|\w(?:Error|Exception): ", bonus=8),
        Rule(
            Role.NOISE,
            r"^(?:\S+ )?(?i:warn(?:ing)?)\b|\b[A-Z]\w*Warning: |: (?:warning|note): ",
            fallback=True,
        ),
        Rule(Role.VAGUE, r"^(?P<path>[\w./-]+\.\w+):(?P<line>\d+):\d+: \S", bonus=10),
        Rule(
            Role.VAGUE,
            r"(?i)(?:^|[ \t(\[])(?:failed|error:|cannot|can't|could not|couldn't|unable to"
            r"|not found|denied|invalid|missing|timed out|mismatch|dirty|out of (?:date|sync)"
            r"|not (?:allowed|up.to.date|formatted|match)|does not|must|needs an?|is required"
            r"|please (?:run|fix|add"
            r"|update))(?:$|[ :.,!)])",
        ),
    ),
}
