"""Test runners."""

from shunter.joblogs.rules import Role, Rule

_PYTEST_ID = r"(?P<test>[^\s:]+\.\w+::[^\s\[]+(?:\[.*?\])?)"

TOOLS = {
    "pytest": (
        Rule(
            Role.TEST,
            rf"^(?:FAILED|ERROR) (?:\[[\d.]+s\] )?{_PYTEST_ID}(?: - |$)",
            bonus=2,
            after=0,
        ),
        Rule(Role.TEST, r"^ERROR (?P<test>[^\s:]+\.py)(?: - |$)", after=0),
        Rule(
            Role.TEST,
            rf"^\[gw\d+\] (?:\[ *\d+%\] )?(?:FAILED|ERROR) {_PYTEST_ID} *$",
            bonus=-3,
            before=0,
            after=0,
        ),
        Rule(
            Role.TEST, rf"^{_PYTEST_ID} (?:<- \S+ )?(?:FAILED|ERROR)\b", bonus=-3, before=0, after=0
        ),
        Rule(
            Role.TEST,
            r"^_{2,} (?:ERROR (?:at \w+ of|collecting) )?(?P<title>\[doctest\] \S+"
            r"|\S*[Tt]est\S*(?:\[.*\])?) _{2,}$",
            bonus=-2,
        ),
        Rule(Role.TEST, r"^_ (?P<title>\S*[Tt]est\S*(?:\[.*\])?) _$", bonus=-2),
        Rule(Role.SUMMARY, r"^(?:=+ )?(?P<count>\d+) (?:failed|errors?)\b.* in [\d.]+ ?s", "test"),
        Rule(Role.SUMMARY, r"^=+ .*\d+ errors? in [\d.]+s", "test"),
        Rule(Role.PASSED, r"^(?:=+ )?\d+ passed\b.* in [\d.]+ ?s"),
        Rule(
            Role.NOISE,
            r"^(?:XFAIL|XPASS|SKIPPED|PASSED|RERUN) |^\S+::\S+ (?:PASSED|SKIPPED|XFAIL|RERUN)\b",
        ),
        Rule(
            Role.WRAPPER,
            r"^(?:=+ (?:FAILURES|ERRORS) =+|!+ (?:Interrupted|stopping).* !+|FAILED(?: \[.*\])?)$",
            bonus=-10,
        ),
        Rule(Role.CRASH, r"^\++ Timeout \++$|Failed: Timeout [>(]", "timeout", generic=True),
        Rule(Role.CRASH, r"^!+ KeyboardInterrupt !+$", "timeout", bonus=4, before=4, generic=True),
        Rule(Role.NOISE, r"^ERROR: usage: "),
        Rule(Role.CRASH, r"worker '\w+' crashed while running", "test"),
        Rule(
            Role.ERROR,
            r"^E {3,}(?:[\w.]*(?:Error|Exception|Warning|Failed)\b|assert )",
            "test",
            before=3,
        ),
        Rule(Role.DETAIL, r"^E {3,}\S", "test", after=0),
        Rule(
            Role.DETAIL,
            r"^(?P<path>\S+\.(?:py|rst)):(?P<line>\d+): [A-Z]\w+$",
            "test",
            before=3,
            after=0,
        ),
    ),
    "doctest": (Rule(Role.DETAIL, r"^(?:Expected|Got|Failed example):$", "test", message=3),),
    "unittest": (
        Rule(
            Role.TEST,
            r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (?P<test>\w+ \([\w.]+\).*)",
            after=5,
        ),
        Rule(
            Role.TEST,
            r"^(?P<title>\w+ \([\w.]+\)) \.\.\. (?:FAIL|ERROR)$",
            bonus=-4,
            before=0,
            after=0,
        ),
        Rule(Role.SUMMARY, r"^FAILED \((?:failures|errors)=\d+", "test"),
        Rule(Role.PASSED, r"^OK(?: \((?:skipped|expected failures)=.*\))?$"),
        Rule(Role.NOISE, r"^(?:test |\w+ \().* \.\.\. (?:ok|skipped|ignored|expected failure)\b"),
    ),
    "PyTorch's run_test.py": (
        Rule(
            Role.TEST,
            r"^FAILED CONSISTENTLY: (?:test/)?(?P<title>(?P<final>\S+))",
            bonus=3,
            after=0,
        ),
        Rule(Role.RETRIED, r"^Test succeeded in new process"),
        Rule(Role.TARGET, r"^(?:RuntimeError: )?\S+ \d+/\d+ failed!$", "test", bonus=6),
        Rule(Role.CRASH, r"^Command took >\d+ ?min", "timeout", generic=True),
    ),
    "coverage": (
        Rule(
            Role.ERROR,
            r"Required test coverage .* not reached|Coverage failure: "
            r"|coverage threshold .* not met",
            "lint",
        ),
    ),
    "elixir": (
        Rule(Role.TEST, r"^\d+\) (?P<test>test .+ \([A-Z][\w.]+\))$", after=8),
        Rule(Role.ERROR, r"^\*\* \([A-Z][\w.]+\) \S"),
    ),
    "jest": (
        Rule(Role.NOISE, r"^● (?:Console|(?:Validation|Deprecation) Warning:?)$"),
        Rule(Role.TEST, r"^● Test suite failed to run", message=2, after=8),
        Rule(Role.TEST, r"^● (?P<test>\S.*)", message=1, after=12),
        Rule(Role.TEST, r"^✕ (?P<title>.+?)(?: \(\d+ ?ms\))?$", bonus=-4, before=0, after=0),
        # pip, uv and some linters start an error with this sign too.
        Rule(Role.TEST, r"^× (?P<title>.+?) \(?\d+ ?ms\)?$", bonus=-4, before=0, after=0),
        Rule(Role.TARGET, r"^FAIL +(?:\S+ +)?\S+\.[cm]?[jt]sx?(?: \(.*\))?$", "test", bonus=8),
        Rule(Role.SUMMARY, r"^(?:Tests|Test Suites|Test Files|Snapshots):? +\d+ failed", "test"),
        Rule(Role.PASSED, r"^Tests:? +(?:\d+ skipped, )?\d+ passed"),
        Rule(Role.DETAIL, r"^(?:Expected|Received)(?: \w+)*: ", "test"),
    ),
    "vitest": (
        Rule(
            Role.TEST,
            r"^FAIL +(?:\|?\S+\|? +)?(?P<test>\S+\.[cm]?[jt]sx?(?: > .+| \[ .+ \]))",
            after=10,
        ),
        Rule(Role.SUMMARY, r"^Errors +\d+ errors?$", "test"),
        Rule(Role.DETAIL, r"^❯ (?:\S+ )?(?P<path>\S+):(?P<line>\d+):\d+$", "test"),
    ),
    "playwright": (
        Rule(Role.TEST, r"^\d+\) (?P<test>(?:\[.+\] › )?\S+:\d+:\d+ › .+?)[ ─]*$", after=10),
        Rule(Role.SUMMARY, r"^(?P<flaky>\d{1,3}) flaky$", "test"),
    ),
    "mocha": (
        # The report numbers a failure, and gives suite and test on a line each.
        Rule(Role.TEST, r"^  \d+\) (?P<suite>\S.*)", bonus=-2, after=8),
        Rule(Role.SUMMARY, r"^(?P<count>\d+) failing$", "test"),
    ),
    "TAP and node --test": (
        Rule(Role.NOISE, r"^not ok .*# (?:TODO|SKIP)|^(?:ok \d+|✓|✔|√) "),
        Rule(Role.TEST, r"^not ok \d+ (?:- )?(?P<test>.+?)(?: # .*| in \d+ms)?$", after=12),
        Rule(Role.TEST, r"^✖ (?P<test>.+) \([\d.]+m?s\)$", after=8),
    ),
    "karma, ava, bun and deno": (
        Rule(Role.TEST, r"^✘ \[fail\]: (?P<test>.+)"),
        Rule(
            Role.TEST, r"^(?:Chrome|Firefox|Safari)[\w. ]* \(.*?\) (?P<test>.+) FAILED$", message=1
        ),
        Rule(Role.TEST, r"^\(fail\) (?P<test>.+?)(?: \[[\d.]+m?s\])?$", before=8, after=0),
        Rule(Role.TEST, r"^(?P<test>\S.*) => \S+\.[jt]sx?:\d+:\d+$", message=1, after=6),
    ),
    "go test": (
        Rule(Role.TEST, r"^--- FAIL: (?P<test>\S+)", after=8, trailing=True),
        Rule(Role.TEST, r"^=== FAIL: \S+ (?P<test>Test\S+)", after=8),
        Rule(Role.TEST, r"^\[FAIL\] (?P<test>.+)"),
        Rule(Role.TARGET, r"^FAIL[ \t]+\S+[ \t]+(?:[\d.]+s|\[\w+ failed\])$", "test", after=0),
        Rule(Role.NOISE, r"^(?:ok +\t|\? +\t|=== (?:RUN|PAUSE|CONT|NAME) |--- (?:PASS|SKIP): )"),
        Rule(Role.CRASH, r"^panic: test timed out", "timeout", bonus=10, message=3),
        Rule(
            Role.CRASH,
            r"^(?:panic: |WARNING: DATA RACE|fatal error: (?:all go|concurrent))",
            "test",
            after=8,
        ),
        Rule(Role.DETAIL, r"^(?P<path>\w+_test\.go):(?P<line>\d+):(?: |$)", "test"),
        Rule(Role.DETAIL, r"^(?:Error: +\t|expected ?: |actual +: )", "test"),
    ),
    "cargo test": (
        Rule(Role.TEST, r"^test (?P<test>.+?) \.\.\. FAILED$", before=0, after=0),
        Rule(
            Role.TEST,
            r"^(?:TRY \d+ )?(?:FAIL|SIG[A-Z]+|TIMEOUT|ABORT) \[ *[\d.]+s\] +(?:\(.*?\) +)?"
            r"(?P<test>\S.*)",
            after=0,
        ),
        Rule(Role.TEST, r"^---- (?P<title>.+) stdout ----$", bonus=-4, after=8),
        Rule(Role.SUMMARY, r"^test result: FAILED\. \d+ passed; (?P<count>\d+) failed", "test"),
        Rule(Role.PASSED, r"^test result: ok\."),
        Rule(
            Role.WRAPPER,
            r"^(?:failures:$|error: (?:(?:doc)?test (?:run )?failed|\d+ targets? failed))",
        ),
        Rule(
            Role.ERROR,
            r"^thread '.*' (?:\(\d+\) )?panicked at (?:(?P<path>\S+):(?P<line>\d+):\d+)?",
            message=3,
            after=5,
        ),
    ),
    "JUnit": (
        Rule(
            Role.SUMMARY, r"Tests run: \d+, (?:Failures: [1-9]|Failures: 0, Errors: [1-9])", "test"
        ),
        Rule(Role.NOISE, r"Tests run: \d+, Failures: 0, Errors: 0"),
        Rule(
            Role.TEST,
            r"^(?:\[ERROR\] )?(?P<test>[\w.$]+(?:[(\[{]\S*.*?[)\]}])?) +"
            r"(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!",
            message=1,
            after=4,
        ),
        Rule(Role.TEST, r"^\[ERROR\] {2,}(?P<title>[A-Z][\w$]*[.>][\w$.>]+)(?::\d+| »)", bonus=-1),
        Rule(Role.TEST, r"^(?P<test>[\w.$][^>]* > .+) FAILED$", message=1, after=4),
        Rule(Role.SUMMARY, r"^\d+ tests? completed, \d+ failed", "test"),
    ),
    "ScalaTest": (
        Rule(Role.TEST, r"^(?:\[info\] +)?- (?P<test>.+) \*\*\* FAILED \*\*\*", message=1),
    ),
    "meson and automake": (
        Rule(Role.TEST, r"^\d+/\d+ +(?P<test>\S.*?) +(?:FAIL|TIMEOUT|ERROR) +[\d.]+s", bonus=-1),
        Rule(Role.TARGET, r"^FAIL: [\w./-]+$", "test", bonus=8),
    ),
    "Catch2 and doctest": (
        Rule(
            Role.ERROR,
            r"^(?P<path>\S+)[:(](?P<line>\d+)\)?: (?:FAILED:$|(?:FATAL )?ERROR: (?:CHECK|REQUIRE))",
            "test",
            bonus=8,
            message=3,
            before=4,
        ),
    ),
    "ctest": (
        Rule(
            Role.TEST,
            r"Test +#\d+: (?P<test>\S+) \.* *\*\*\*(?:Failed|Exception|Timeout|Not Run)",
            bonus=-1,
            after=6,
        ),
        Rule(
            Role.TEST,
            r"^\d+ - (?P<test>\S+) \((?:Failed|SEGFAULT|Timeout|ILLEGAL|\w+ aborted)\)",
            bonus=-2,
        ),
        Rule(Role.SUMMARY, r"^\d+% tests passed, [1-9]\d* tests? failed", "test"),
        Rule(Role.PASSED, r"^100% tests passed"),
        Rule(Role.WRAPPER, r"^(?:Errors while running CTest|The following tests FAILED:)"),
    ),
    "googletest": (
        Rule(
            Role.TEST, r"^(?:\d+: )?\[  FAILED  \] (?P<test>[\w/]+\.[\w/]+)", after=0, trailing=True
        ),
        Rule(Role.SUMMARY, r"^(?:\[  FAILED  \] \d+ tests?,|\d+ FAILED TESTS?$)", "test"),
        Rule(Role.NOISE, r"^\[ +(?:RUN|OK|SKIPPED) +\]"),
        Rule(Role.ERROR, r"^(?P<path>\S+):(?P<line>\d+): Failure$", "test", message=5, after=5),
    ),
    "bazel and lit": (
        Rule(Role.TEST, r"^(?P<test>@*[\w.~+-]*//\S+) +(?:FAILED|TIMEOUT) in ", bonus=-1),
        Rule(Role.TEST, r"^(?:FAIL|TIMEOUT): (?P<test>@*[\w.~+-]*//\S+|\S+ :: \S+)", bonus=-2),
        Rule(Role.SUMMARY, r"^Executed \d+ out of \d+ tests?: .* fails? ", "test"),
    ),
    "rspec and minitest": (
        Rule(Role.TEST, r"^rspec '?\./\S+ # (?P<test>.+)", after=0),
        Rule(Role.TEST, r"^(?P<test>[A-Z][\w:]+#test_\S+?)(?: \[\S+\])?:$", message=2),
        Rule(Role.SUMMARY, r"^\d+ (?:examples?|runs, \d+ assertions), [1-9]\d* failures?", "test"),
        Rule(Role.DETAIL, r"^Failure/Error: ", "test", after=5),
    ),
    "PHPUnit": (Rule(Role.TEST, r"^\d+\) (?P<test>[\w\\]+::\w+.*)", message=2, after=6),),
    "dotnet test": (
        Rule(Role.TEST, r"^Failed (?P<test>\S+.*?) \[[<\d][\w .]*\]$", message=2, after=6),
    ),
    "XCTest and Swift Testing": (
        Rule(Role.TEST, r"^Test [Cc]ase '(?P<test>.+)' failed", after=0, trailing=True),
        Rule(Role.TEST, r"^✘ Test (?P<test>.+) recorded an issue", message=1),
    ),
    "dart": (Rule(Role.TEST, r"^[\d:]+ \+\d+ (?:~\d+ )?-\d+: (?P<test>.+) \[E\]$", message=2),),
    "testthat": (Rule(Role.TEST, r"^── (?:Failure|Error) \(.+?\): (?P<test>.+?) ─+$", message=2),),
    "julia": (Rule(Role.TEST, r"^(?P<test>.+): (?:Test Failed|Error During Test) at ", message=2),),
}
