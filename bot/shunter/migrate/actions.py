"""What common actions do when the event is a dispatch. Each entry comes from the action's source.

Names are in lower case. An entry also covers the actions in folders of its repository.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

_NUMBER = "github.event.pull_request.number"
_BASE = "github.event.pull_request.base.sha"
_HEAD = "github.event.pull_request.head.sha"
_NEEDS_EVENT = "takes the pull request from the event, and has no input for it"


@dataclass(frozen=True, slots=True)
class Action:
    """With no field set, the action does not look at the event.

    `defaults` are expressions for inputs that a step leaves out. `forced` are inputs that a pull
    request's run ignores and a dispatched one does not: the value to give, then others that will
    do. `obstacle` says why it cannot work, which with `only_with` holds if that input is on.
    """

    defaults: Mapping[str, str] = field(default_factory=dict)
    forced: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    needs_checkout: bool = False
    obstacle: str = ""
    only_with: tuple[str, ...] = ()
    caution: str = ""
    is_cache: bool = False


_INDIFFERENT = (
    "actions/checkout",
    "actions/create-github-app-token",
    "actions/download-artifact",
    "actions/github-script",  # its script is read like any other
    "actions/setup-dotnet",
    "actions/setup-go",
    "actions/setup-java",
    "actions/setup-node",
    "actions/setup-python",
    "actions/upload-artifact",
    "andstor/file-existence-action",
    "astral-sh/setup-uv",
    "aws-actions/configure-aws-credentials",  # OIDC gets a warning of its own
    "docker/build-push-action",
    "docker/login-action",
    "docker/setup-buildx-action",
    "docker/setup-qemu-action",
    "dtolnay/rust-toolchain",
    "fkirc/skip-duplicate-actions",  # by default it skips no dispatched run
    "lycheeverse/lychee-action",
    "mathiasvr/command-output",
    "mikefarah/yq",
    "nick-fields/retry",
    "peter-evans/find-comment",
    "pnpm/action-setup",
    "pytorch/test-infra/.github/actions/calculate-docker-image",  # at worst it builds once more
    "re-actors/alls-green",
    "ruby/setup-ruby",
    "sebrollen/toml-action",
    "styfle/cancel-workflow-action",
    "taiki-e/install-action",
    "tj-actions/verify-changed-files",
)
_CACHES = (
    "actions/cache",
    "apache/infrastructure-actions/stash",
    "hendrikmuhs/ccache-action",
    "runs-on/cache",
    "swatinem/rust-cache",
)
_PUSHES = Action(obstacle="may commit to Shunter's branch, or to one that a fork names")
_PATHS_FILTER = Action(
    forced={"base": ("github.base_ref", "'HEAD'"), "ref": ("github.ref", "''")},
    needs_checkout=True,
)
_CHANGED_FILES = Action(
    {"base_sha": _BASE},
    forced={"use_rest_api": ("'false'", "''")},
    needs_checkout=True,
    obstacle="compares with the last push, which it takes from the event",
    only_with=("since_last_remote_commit",),
)

ACTIONS: dict[str, Action] = {
    **dict.fromkeys(_INDIFFERENT, Action()),
    **dict.fromkeys(_CACHES, Action(is_cache=True)),
    "actions/dependency-review-action": Action({"base-ref": _BASE, "head-ref": _HEAD}),
    "actions-cool/check-user-permission": Action({"username": "github.actor"}),
    "actions/labeler": Action({"pr-number": _NUMBER}),
    "codecov/codecov-action": Action({"override_commit": _HEAD, "override_pr": _NUMBER}),
    "marocchino/sticky-pull-request-comment": Action({"number": _NUMBER}),
    "trufflesecurity/trufflehog": Action({"base": _BASE, "head": _HEAD}),
    # These ask the API for a pull request's files, and git for any other event's.
    "dorny/paths-filter": _PATHS_FILTER,
    "step-security/paths-filter": _PATHS_FILTER,
    "step-security/changed-files": _CHANGED_FILES,
    "tj-actions/changed-files": _CHANGED_FILES,
    "amannn/action-semantic-pull-request": Action(obstacle=_NEEDS_EVENT),
    "dependabot/fetch-metadata": Action(obstacle=_NEEDS_EVENT),
    "jitterbit/get-changed-files": Action(obstacle=_NEEDS_EVENT),
    "mheap/github-action-required-labels": Action(obstacle=_NEEDS_EVENT),
    "wagoid/commitlint-github-action": Action(obstacle="would find no commits, and pass"),
    "cpp-linter/cpp-linter-action": Action(obstacle="would not see the pull request's files"),
    "golangci/golangci-lint-action": Action(
        obstacle="would not know which issues are new", only_with=("only-new-issues",)
    ),
    "reviewdog": Action(obstacle="finds the changed lines by the event's pull request"),
    "ad-m/github-push-action": _PUSHES,
    "endbug/add-and-commit": _PUSHES,
    "stefanzweifel/git-auto-commit-action": _PUSHES,
    "docker/metadata-action": Action(caution="tags images by the branch `shunter/pr-N`"),
    "gitleaks/gitleaks-action": Action(caution="scans more than the pull request's commits"),
    "github/codeql-action": Action(
        caution="files its alerts under the branch `shunter/pr-N`, not the pull request"
    ),
}


def known_action(name: str) -> tuple[str, Action] | None:
    """The entry for an action, its repository or its owner, with that entry's name."""
    name = name.lower()
    while name and name not in ACTIONS:
        name = name.rpartition("/")[0]
    return (name, ACTIONS[name]) if name else None
