"""Compilers, linkers and build systems."""

from shunter.joblogs.rules import Role, Rule

_PATH = r"(?P<path>(?:[A-Za-z]:)?[^\s:(]+)"

TOOLS = {
    "gcc, clang, javac and swiftc": (
        Rule(Role.DIAGNOSTIC, rf"^{_PATH}:(?P<line>\d+):(?:\d+:)? (?:fatal )?error: ", "build"),
        Rule(
            Role.ERROR,
            r"^\S*\b(?:gcc|cc|[cg]\+\+|clang(?:\+\+)?)[\d-]*: (?:fatal )?error: ",
            "build",
        ),
        Rule(Role.CRASH, r"internal compiler error|Killed signal terminated program", "build"),
        Rule(Role.SUMMARY, r"^(?:\d+ warnings? and )?\d+ errors?(?: generated\.)?$", "build"),
        Rule(
            Role.WRAPPER, r"^(?:compilation terminated|cc1\w*: \w+ warnings being treated)", "build"
        ),
    ),
    "MSVC, nvcc, csc and tsc": (
        Rule(
            Role.DIAGNOSTIC,
            r"^(?:\d+>)?(?P<path>\S[^(]*)\((?P<line>\d+)[,\d]*\) ?: (?:fatal )?error\b",
            "build",
        ),
        Rule(Role.DIAGNOSTIC, rf"^{_PATH}:(?P<line>\d+):\d+ - error TS\d+", "build"),
        Rule(Role.DIAGNOSTIC, r"\berror (?:LNK|TS|CS|NU|C)\d{4,5}: ", "build"),
        Rule(Role.ERROR, r"\berror (?:MSB|NETSDK)\d{4}: ", "build"),
    ),
    "rustc": (
        Rule(Role.DIAGNOSTIC, r"^error\[[\w-]+\]: ", "build", message=1, after=8),
        Rule(
            Role.WRAPPER,
            r"^error: (?:could not (?:compile|document)|aborting due to)",
            "build",
            bonus=10,
        ),
        Rule(Role.ERROR, r"^Caused by:$", bonus=-6, message=2, after=5),
    ),
    "go build": (
        Rule(Role.DIAGNOSTIC, r"^(?:vet: )?(?P<path>\S+\.go):(?P<line>\d+):\d+: ", "build"),
        Rule(
            Role.ERROR,
            r"^go: .*(?:unknown revision|missing go\.sum|updates to go\.mod|requires go)",
            "build",
        ),
    ),
    "kotlinc and scalac": (
        Rule(Role.DIAGNOSTIC, rf"^(?:e:|\[error\]) (?:file://)?{_PATH}:(?P<line>\d+):\d+", "build"),
        Rule(Role.DIAGNOSTIC, r"^\[error\] -- (?:\[E\d+\] )?[\w ]*Error: ", "build", message=3),
    ),
    "linkers": (
        Rule(
            Role.DIAGNOSTIC,
            r"undefined reference to |multiple definition of |\bld: (?:cannot find|final link) ",
            "build",
        ),
        Rule(
            Role.DIAGNOSTIC,
            r"^(?:\S*\b(?:ld|lld|mold)\S*: error: |Undefined symbols for )",
            "build",
            message=1,
        ),
        Rule(
            Role.WRAPPER,
            r"ld returned \d+ exit status|linker command failed with exit code",
            "build",
        ),
    ),
    "make, ninja and just": (
        Rule(
            Role.WRAPPER,
            r"^\S*make(?:\[\d+\])?: (?:\*\*\* )?(?:\[.*\] Error \d+|Waiting for|Target )",
            "build",
        ),
        Rule(Role.WRAPPER, r"^(?:ninja: build stopped|error: Recipe `.*` failed)", "build"),
        Rule(Role.TARGET, r"^FAILED: (?:\[code=\d+\] )?\S*[/.]\S+", "build", after=0),
        Rule(Role.ERROR, r"^(?:\S*make(?:\[\d+\])?: \*\*\* |ninja: error: )", "build"),
    ),
    "cmake, meson and autoconf": (
        Rule(
            Role.DIAGNOSTIC,
            rf"^CMake Error(?: at {_PATH}:(?P<line>\d+))?",
            "build",
            message=3,
            after=6,
        ),
        Rule(Role.DIAGNOSTIC, r"^(?:configure: error: |\S*meson\.build:\d+:\d+: ERROR: )", "build"),
        Rule(Role.WRAPPER, r"^-- Configuring incomplete", "build"),
        Rule(Role.NOISE, r"^(?:-- (?:Performing Test|Looking for|Could NOT find)|checking )"),
    ),
    "bazel": (
        Rule(Role.TARGET, r"^ERROR: \S+BUILD\S*:\d+:\d+: .* failed: ", "build", bonus=10),
        Rule(Role.WRAPPER, r"^(?:ERROR|FAILED): Build did NOT complete", "build"),
    ),
    "gradle": (
        Rule(
            Role.TARGET,
            r"^> Task \S*(?i:format|lint|checkstyle|spotless|detekt)\S* FAILED",
            "lint",
            bonus=19,
        ),
        Rule(Role.TARGET, r"^> Task \S+ FAILED", "build", bonus=19),
        Rule(Role.ERROR, r"^Execution failed for task ", "build", message=6, after=6),
        Rule(
            Role.DETAIL,
            r"^\* What went wrong:",
            "build",
            bonus=14,
            message=4,
            after=6,
            heading=True,
        ),
        Rule(Role.WRAPPER, r"^FAILURE: Build (?:failed|completed with)", "build"),
    ),
    "maven": (
        Rule(Role.DIAGNOSTIC, rf"^(?:\[ERROR\]|Error:) +{_PATH}:\[?(?P<line>\d+)[,:\]]", "build"),
        Rule(
            Role.WRAPPER,
            r"Failed to execute goal .*(?:test failures|Compilation failure)",
            "build",
            bonus=10,
        ),
        Rule(Role.ERROR, r"Failed to execute goal ", "build", bonus=2),
        Rule(
            Role.NOISE,
            r"^(?:\[ERROR\]|Error:) *(?:$|-> \[Help|\[Help|To see the full|Re-run Maven"
            r"|For more inf|After correcting|mvn <|Please refer|See \S+ for|See dump"
            r"|Failures: *$|Errors: *$|COMPILATION ERROR)",
        ),
    ),
    "bundlers": (
        Rule(Role.ERROR, r"^error during build:$", "build", message=2, heading=True),
        Rule(
            Role.DIAGNOSTIC,
            r"^(?:ERROR in \S|Module not found: |Type error: |✘ \[ERROR\] )",
            "build",
            message=1,
            after=6,
        ),
    ),
}
