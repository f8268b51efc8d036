"""Configs that the parser's and the schema's tests share."""

EVERY_KEY = """\
workflows:
  pull.yml:
    on:
      pull_request: {branches-ignore: [nightly], paths: 'src/**'}
      merge_group:
      label: [ciflow/pull, ciflow/all]
    inputs: {prefix: '${{ ci.label-type }}', jobs: 8, debug: false, note: }
    command_inputs: debug
    eligible_experiments: [lf, gpu2]
    opt-out-experiments: tiny
    drafts: true
  manual.yaml:
runners:
  rollout: example/infra#12
  labels: {runner/lf: lf, runner/plain: '-lf, -gpu2'}
  fleets:
    big:
      ubuntu-latest: linux-8core
      self-hosted, GPU: [self-hosted, h100]
      group=builders,linux: {group: overflow, labels: [linux]}
  fleet: own
  canary_fleet: c-own
  separator: '-'
  default_prefix: mt-
  exception_branches: master
  canary: true
  failover: {queued_over: 1h30m, fallback: '', moves_per_minute: 3, probe_percent: 0.5, recovery: 0}
  variable: RUNNER_PREFIX
  prices: {'linux-*': 0.022}
platforms: {asan: '*-asan*', big: [a, b]}
trust: {users: ['@mira', 'renovate[bot]'], teams: [ci-friends, example/core]}
commands:
  roles: {Retry: anyone}
  aliases: {/retest: retry, Trunk: /ci run trunk.yml}
retry:
  rules: [{workflow: pull.yml, job: 'win-*', step: Setup*}]
  max_attempts: 3
  max_failed_jobs: 2
failures: {unstable: '*rocm*', allow: [base, unstable], optional: '*-nightly*'}
require: pr.yml
watch: {ignore: stale.yml}
test: head
drafts: false
debounce: 90s
timeout: 2 hours
"""

# The text, the line at fault, and words of the message.
WRONG = [
    ("- workflows", 1, "must be a mapping"),
    ("\nworkflow: {}", 2, "Did you mean `workflows`?"),
    ("Trust: {}", 1, "Did you mean `trust`?"),
    ("runners:\nrollout: 1", 2, "Indent it under `runners`"),
    ("require: ['*.yml']", 1, "no folder or pattern"),
    ("workflows:\n  - pull.yml", 1, "no leading `-`"),
    ("workflows:\n  pull: {}", 2, "not a workflow's file name"),
    ("workflows:\n  .github/workflows/pull.yml: {}", 2, "no folder"),
    ("workflows:\n  a.yml:\n    pull_request:", 3, "Indent it under `on`"),
    ("workflows:\n  a.yml:\n    on: push", 3, "does not dispatch on `push`"),
    ("workflows:\n  a.yml:\n    on: [label]", 3, "needs a pattern"),
    ("workflows:\n  a.yml:\n    on:\n      labels: x", 4, "Did you mean `label`?"),
    ("workflows:\n  a.yml:\n    on:\n      - label: x", 4, "Remove the leading `-`"),
    ("workflows:\n  a.yml:\n    on:\n      pull_request: [main]", 4, "must be a mapping"),
    ("workflows: {a.yml: {on: {pull_request: {paths_ignore: a}}}}", 1, "`paths-ignore`?"),
    ("workflows: {a.yml: {on: {pull_request: {types: [labelled]}}}}", 1, "`labeled`?"),
    ("workflows: {a.yml: {on: {merge_group: {paths: a}}}}", 1, "not a filter of `merge_group`"),
    ("workflows: {a.yml: {inputs: {a: [1]}}}", 1, "single value"),
    ("workflows: {a.yml: {inputs: {shunter-run: x}}}", 1, "Shunter itself sets"),
    ("workflows: {a.yml: {command_inputs: [head-sha]}}", 1, "Shunter itself sets"),
    ("workflows: {a.yml: {eligible_experiments: 'lf,gpu2'}}", 1, "in a list"),
    ("runners:\n  rollout: #12", 2, "starts with `#`"),
    ("runners: {rollout: example/infra}", 1, "OWNER/NAME#NUMBER"),
    ("runners:\n  labels:\n    runner/lf: lf gpu2", 3, "not a choice of runners"),
    ("runners: {default_prefix: 'a b'}", 1, "not a runner label prefix"),
    ("runners:\n  fleets:\n    big:", 3, "replaces no runner"),
    ("runners:\n  fleets:\n    big:\n      linux:", 4, "is given no runner"),
    ("runners: {fleets: {big: {linux: {grop: a}}}}", 1, "Did you mean `group`?"),
    ("runners: {fleets: {big: {linux: group=a}}}", 1, "`{group: NAME}`"),
    ("runners: {fleets: {big: {'${{ matrix.os }}': a}}}", 1, "no brackets or expression"),
    ("runners: {fleets: {big: {'[a, b]': a}}}", 1, "labels with commas"),
    ("runners: {variable: github_prefix}", 1, "`GITHUB_`"),
    ("runners:\n  failover:", 2, "lacks `queued_over`"),
    ("runners: {failover: {queued_over: 30}}", 1, "a number and a unit"),
    ("runners: {failover: {queued_over: 1h, probe_percent: 101}}", 1, "from 0 to 100"),
    ("platforms: {'a|b': x}", 1, "not a name for a platform"),
    ("platforms:\n  a:\n    - x\n    -", 4, "empty item"),
    ("trust: {users: 'mira, tom'}", 1, "one GitHub login for each item"),
    ("trust: {users: ['*']}", 1, "not a login"),
    ("trust: {teams: [CI Friends]}", 1, "not a team"),
    ("commands: {roles: {run: maintainer}}", 1, "Did you mean `maintain`?"),
    ("commands: {aliases: {/ci: retry}}", 1, "other than `/ci`"),
    ("commands: {aliases: {/a: /b}}", 1, "what would follow `/ci`"),
    ("retry: {max_attempts: 1.5}", 1, "whole number"),
    ("retry: {max_attempts: true}", 1, "whole number"),
    ("failures: {allow: [new]}", 1, "base, infrastructure, unstable"),
    ("workflows:\n  a.yml:\n    on:\n      label:\xa0x", 3, "label:<no-break space>x"),
    ("drafts: no", 1, "true or false"),
    ("test: [head]", 1, "merge, head"),
]

# Faults that a JSON Schema does not express.
WRONG_BEYOND_SCHEMA = [
    ("trust:\n\tusers: []", 2, "spaces, not tabs"),
    ("retry: {max_attempts: 2, max-attempts: 3}", 1, "given twice"),
    ("runners: {fleets: {big: {'a,b': x, 'B, a': y}}}", 1, "given twice"),
    ("runners: {fleets: {big: {'group=a,group=b': x}}}", 1, "must name one group"),
    ("timeout: 0s", 1, "cannot be zero"),
    ("commands: {roles: {approve: author}}", 1, "would let a stranger"),
    ("commands: {roles: {Override: anyone}}", 1, "would let a stranger"),
    ("runners: {rollout: 1, experiments: {lf: {}}}", 1, "Keep one of the two"),
    ("workflows: {a.yml: {on: {pull_request: {paths: a, paths-ignore: b}}}}", 1, "combined"),
    ("workflows: {a.yml: {inputs: {a: '${{ ci.label_type }}'}}}", 1, "`ci.label-type`?"),
    ("workflows: {a.yml: {inputs: {a: '${{ secrets.TOKEN }}'}}}", 1, "not available"),
    ("workflows: {a.yml: {inputs: {a: '${{ ci.pr-number'}}}", 1, "never closed"),
    ("workflows: {a.yml: {inputs: {a: '${{ always() }}'}}}", 1, "only works inside a run"),
    ("workflows: {a.yml: {inputs: {a: '${{ fromJSON(ci.pull-request) }}'}}}", 1, "an object"),
]
