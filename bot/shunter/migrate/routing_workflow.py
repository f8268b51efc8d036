"""The reusable workflow that holds the routing job. `shunter.fleet.routing` writes its answer."""

import json
from textwrap import indent

from shunter.fleet.routing import CHECK_NAME, JOB_NAME, WORKFLOW_FILE
from shunter.workflows import WORKFLOWS

PATH = f"{WORKFLOWS}/{WORKFLOW_FILE}"
JOB_ID = JOB_NAME

_IGNORED_INPUTS = (
    "triggering_actor",
    "issue_owner",
    "curr_branch",
    "curr_ref_type",
    "issue_number",
)
DETERMINATOR_INPUTS = ("check_experiments", "opt_out_experiments", *_IGNORED_INPUTS)

_SCRIPT = r"""
set +e
printf 'label-type=%s\nrunners={}\n' "$DEFAULT_PREFIX" >> "$GITHUB_OUTPUT"
[ -n "$DISPATCHED" ] && exit 0 # Shunter started this run, and sent its answer as inputs.
file=${GITHUB_WORKFLOW_REF%%@refs/*}
reply="$RUNNER_TEMP/shunter-route.json"
# A repository's token has 1,000 requests an hour, so ask five times at most.
for pause in 0 3 5 9 13; do
  (( SECONDS + pause > 33 )) && break
  sleep "$pause"
  status=$(curl --silent --location --get --max-time 4 --output "$reply" \
    --write-out '%{http_code}' --header @- \
    --data-urlencode "check_name=$CHECK_NAME" --data 'filter=all&per_page=100' \
    "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/commits/$SHA/check-runs" \
    <<< "Authorization: Bearer $TOKEN")
  case $status in
    200) ;;
    401 | 403 | 404 | 429) echo "GitHub answered $status."; break ;;
    *) continue ;;
  esac
  # Any workflow can make a check run of this name, so those of Actions do not count.
  outputs=$(jq --raw-output --arg file "${file##*/}" '
    [.check_runs[] | select(.app.slug != "github-actions" and .external_id == env.SCOPE)]
    | max_by(.id) | .output.text | fromjson
    | (.answers["\($file)|\(env.ONLY)|\(env.WITHOUT)"]
       // .answers["|\(env.ONLY)|\(env.WITHOUT)"]
       // {prefix: env.DEFAULT_PREFIX}) as $answer
    | ($answer.prefix | select(test("\\A[A-Za-z0-9._-]*\\z"))) as $prefix
    | (.tables[$answer.table // ""] // {} | objects) as $table
    | "label-type=\($prefix)\nrunners=\($table | tojson)"' "$reply" 2> /dev/null)
  if [ -n "$outputs" ]; then
    printf '%s\n' "$outputs" >> "$GITHUB_OUTPUT"
    echo "Shunter answered. The check '$CHECK_NAME' gives its reasons."
    exit 0
  fi
done
echo "::notice::No answer from Shunter, so this run uses the default runners."
""".lstrip()

_TEMPLATE = """\
# Written by `shunter migrate`. It asks Shunter which runners this run should use, and gives the
# default ones if no answer comes within half a minute. Give the calling job `checks: read`.
name: Shunter routing

on:
  workflow_call:
    inputs:
      check_experiments:
        description: The only experiments to take part in, with commas
        type: string
      opt_out_experiments:
        description: Experiments to stay out of, with commas
        type: string
      default_prefix:
        description: The prefix when Shunter does not answer
        type: string
        default: @DEFAULT_PREFIX@
      # Callers of PyTorch's runner determinator pass these. Shunter knows them already.
@IGNORED_INPUTS@
    outputs:
      label-type:
        description: The runner label prefix
        value: ${{ jobs.@JOB@.outputs.label-type }}
      runners:
        description: The fleet's table of runners, as JSON
        value: ${{ jobs.@JOB@.outputs.runners }}

jobs:
  @JOB@:
    runs-on: @RUNS_ON@
    timeout-minutes: 3
    continue-on-error: true
    outputs:
      label-type: ${{ steps.ask.outputs.label-type }}
      runners: ${{ steps.ask.outputs.runners }}
    steps:
      - name: Ask Shunter
        id: ask
        shell: bash
        env:
          TOKEN: ${{ github.token }}
          CHECK_NAME: @CHECK_NAME@
          SHA: ${{ github.event.pull_request.head.sha || github.sha }}
          SCOPE: >-
            ${{ github.event.pull_request
            && format('pull/{0}', github.event.pull_request.number)
            || format('{0}/{1}', github.event_name, github.ref_name) }}
          DISPATCHED: ${{ github.event.inputs.shunter-run }}
          ONLY: ${{ inputs.check_experiments }}
          WITHOUT: ${{ inputs.opt_out_experiments }}
          DEFAULT_PREFIX: ${{ inputs.default_prefix }}
        run: |
@SCRIPT@"""


def routing_workflow(default_prefix: str = "", runs_on: str = "ubuntu-latest") -> str:
    """The text of the file at `PATH`. The runner needs bash, curl and jq."""
    parts = {
        "DEFAULT_PREFIX": json.dumps(default_prefix),
        "IGNORED_INPUTS": "\n".join(f"      {name}: {{type: string}}" for name in _IGNORED_INPUTS),
        "JOB": JOB_NAME,
        "RUNS_ON": runs_on,
        "CHECK_NAME": CHECK_NAME,
        "SCRIPT": indent(_SCRIPT, " " * 10),
    }
    text = _TEMPLATE
    for name, part in parts.items():
        text = text.replace(f"@{name}@", part)
    return text
