"""Small files and comments that ask for much work. `n` scales each, and the work grows faster."""

from shunter.config import CONFIG_PATH

WORKFLOW = ".github/workflows/ci.yml"
HEAD = (
    "run-name: ${{ inputs.shunter-run }}\n"
    "on: {workflow_dispatch: {inputs: {shunter-run: {type: string}}}}\n"
)
LISTED = "workflows: {ci.yml: {on: pull_request}}\n"
TAG = repr("**" + "a?" * 9 + "[xy]#")
LABEL = "ciflow/" + "a" * 40 + "#"
AXIS = list(range(16))
WIDE = f"strategy: {{matrix: {{a: {AXIS}, b: {AXIS}}}}}"


def joined(template, n, glue=", "):
    return glue.join(template.replace("#", str(i)) for i in range(n))


def jobs(body, n=30, head=HEAD):
    """One job and `n` aliases of it."""
    return f"{head}jobs:\n  j: &j {{{body}}}\n" + joined("  j#: *j\n", n, "")


def named(expression, n=30):
    return jobs(f'runs-on: x, {WIDE}, name: "${{{{ {expression} }}}}"', n)


def doubled(text, times):
    for _ in range(times):
        text = f"format('{{0}}{{0}}{{0}}{{0}}', {text})"
    return text


def array(n):
    return f"fromJSON('[{joined('#', n, ',')}]')"


def called(job, n):
    """Each file calls the next from every leg of a matrix."""
    reusable = "on: workflow_call\n"
    files = {}
    for level in range(4):
        path = f".github/workflows/{level}.yml" if level else WORKFLOW
        body = f"uses: ./.github/workflows/{level + 1}.yml, {WIDE}" if level < 3 else job
        files[path] = jobs(body, n // 20, reusable if level else HEAD)
    return files


def many_files(text, n):
    files = {f".github/workflows/w{i}.yml": text for i in range(n)}
    return files | {CONFIG_PATH: f"workflows: {{{joined('w#.yml: {on: pull_request}', n)}}}"}


def bomb(levels):
    rows = [f"a{i + 1}: &a{i + 1} [{joined(f'*a{i}', 10)}]\n" for i in range(levels)]
    return "a0: &a0 x\n" + "".join(rows)


def matrix(text, n=30):
    return jobs(f"runs-on: x, strategy: {{matrix: {{{text}}}}}", n)


# Each gives the text of ci.yml, or files by path.
REPOSITORIES = {
    "exclude": lambda n: matrix(f"a: {AXIS}, b: {AXIS}, c: {AXIS}, exclude: [{joined('{}', n)}]"),
    "exclude on a long axis": lambda n: matrix(
        f"a: [{joined('#', n)}], exclude: [{joined('{a: x#}', n)}]"
    ),
    "include": lambda n: matrix(f"a: {AXIS}, b: {AXIS}, include: [{joined('{k#: 1}', n)}]"),
    "many axes": lambda n: matrix(f"a: {AXIS}, b: {AXIS}, {joined('k#: [1]', n)}"),
    "calls": lambda n: called("runs-on: x", n),
    "calls of skipped jobs": lambda n: called("runs-on: x, if: false", n),
    "needs": lambda n: (
        jobs(f"runs-on: x, {WIDE}", 2)
        + joined(f"  k#: {{runs-on: x, needs: [j, j0, j1], {WIDE}}}\n", n, "")
    ),
    "summaries": lambda n: (
        f"{HEAD}jobs:\n  a: {{runs-on: x, steps: &s [{joined('{run: echo x#}', n)}]}}\n"
        + joined("  k#: {runs-on: x, needs: a, if: always(), steps: *s}\n", n // 4, "")
    ),
    "steps": lambda n: jobs(
        f"runs-on: x, {WIDE}, outputs: {{a: b}}, steps: [{joined('{id: s#}', n)}]"
    ),
    "env": lambda n: jobs(
        f"runs-on: x, {WIDE}, outputs: {{a: b}}", head=f"{HEAD}env: {{{joined('k#: v', n)}}}\n"
    ),
    "labels": lambda n: jobs(f"runs-on: [{joined('l#', n)}], {WIDE}"),
    "long expression": lambda n: named(joined("matrix.k#", n, " || ")),
    "many expressions": lambda n: jobs(f'runs-on: "{joined("${{ # }}", n)}", {WIDE}'),
    "case folding": lambda n: named(f"{doubled(repr('é' * (n // 4)), 5)} == 'a'"),
    "numbers": lambda n: named(f"{doubled(repr('1' * (n // 4)), 5)} == 1"),
    "placeholders": lambda n: named(f"format({doubled(repr('{0}' * (n // 8)), 5)}, '') == 1"),
    "contains": lambda n: named(f"contains({array(n)}, 'x')"),
    "filters": lambda n: named(array(n) + ".*" + ".a" * 20),
    "toJSON": lambda n: named(f"toJSON({array(n)})"),
    "unknown terms": lambda n: named(f"hashFiles({array(n)})"),
    "loose JSON": lambda n: named(f"fromJSON(format('[{joined('a', n)}, {{0}},]', matrix.a))"),
    "event reads": lambda n: jobs(
        'runs-on: x, if: "' + joined("${{ github.head_ref }}", n, "\\n") + '"', n // 4
    ),
    "aliases in many files": lambda n: many_files(bomb(4) + jobs("runs-on: x"), n),
    "matrices in many files": lambda n: many_files(jobs(f"runs-on: x, {WIDE}"), n),
    "misspelt files": lambda n: (
        many_files(jobs("runs-on: x", 0), n // 10)
        | {CONFIG_PATH: f"workflows: {{{joined('ab' * 20 + '#.yml: {}', n)}}}"}
        | {f".github/workflows/{'ba' * 20}{i}.yml": "" for i in range(n)}
    ),
    "ignored files": lambda n: (
        {f".github/workflows/{'a' * 200}{i}.yml": "" for i in range(n)}
        | {CONFIG_PATH: f"watch: {{ignore: [{joined(repr('*a?' * 40 + '[x#]'), n)}]}}"}
    ),
    "tag filters": lambda n: {
        WORKFLOW: jobs(
            "runs-on: x",
            0,
            f"on: {{push: {{tags: [{joined(TAG, n)}]}}}}\n",
        ),
        CONFIG_PATH: f"workflows: {{ci.yml: {{on: {{label: [{joined(LABEL, n)}]}}}}}}",
    },
    "user lines": lambda n: {
        CONFIG_PATH: f"runners: {{users: [&u 'a,{joined('e#', n)}', {joined('*u', n)}]}}"
    },
}


def repository(kind, n):
    made = REPOSITORIES[kind](n)
    files = {WORKFLOW: HEAD + "jobs: {a: {runs-on: x}}", CONFIG_PATH: LISTED}
    files |= {WORKFLOW: made} if isinstance(made, str) else made
    return {path: text.encode() for path, text in files.items()}
