"""What `shunter check` would say after the merge, for a change that edits what Shunter reads."""

import asyncio
import threading

from shunter import Pass
from shunter.ci import configs
from shunter.ci.base_config import read_base
from shunter.ci.files import WorkflowFiles
from shunter.config import CONFIG_PATH, BaseConfig
from shunter.problems import InputError, Problem
from shunter.validate import check_repository
from shunter.workflows import WORKFLOWS

_MAX_FILES, _MAX_BYTES = 200, 8 * 2**20
_KEPT_FINDINGS = 100

# The files may be a stranger's, so one change is validated at a time, and no worker waits for it.
_busy = threading.Lock()


async def check(ci: Pass) -> None:
    test = ci.test
    if test.inputs is None or not test.inputs.to_validate or test.findings is not None:
        return
    if not _busy.acquire(blocking=False):
        ci.wake_at(ci.now + 10.0)
        return
    try:
        test.findings = await _findings(ci, set(test.inputs.to_validate), test.inputs.config)
    finally:
        _busy.release()


async def _findings(ci: Pass, touched: set[str], config_text: str) -> tuple[Problem, ...]:
    base, head = [await WorkflowFiles.at(ci.ctx, ref) for ref in (ci.test.base, ci.test.head)]
    edited = {path.rpartition("/")[2] for path in touched - {CONFIG_PATH}}
    if len(edited) > _MAX_FILES or sum(head.sizes.get(name, 0) for name in edited) > _MAX_BYTES:
        cause = f"More than {_MAX_FILES} workflows, or {_MAX_BYTES >> 20} MiB of them, are changed."
        return (Problem(WORKFLOWS, None, cause, "Run `shunter check .` on a checkout.", "warning"),)
    sources = await base.sources(base.blobs.keys() - edited)
    sources |= await head.sources(head.blobs.keys() & edited)
    files = {f"{WORKFLOWS}/{name}": source for name, source in sources.items()}
    stored = await configs.stored_config(ci.ctx)
    in_use = stored.base if stored else None
    if CONFIG_PATH in touched:
        source = await ci.ctx.repo.file(CONFIG_PATH, ci.test.head)
    elif in_use and not ci.config_problems:  # the plan's text is merged, so its lines are no file's
        source = await ci.ctx.repo.file(CONFIG_PATH)
    else:
        source = config_text.encode()
    shared: BaseConfig | None = None
    if source is not None:
        files[CONFIG_PATH] = source
        try:
            shared = await read_base(ci.ctx.github, ci.ctx.repository.full_name, source)
        except InputError as error:
            return error.problems
    enterprise = ci.ctx.services.settings.is_enterprise_server
    problems = await asyncio.to_thread(
        check_repository, files, enterprise_server=enterprise, base=shared
    )
    if shared and shared.private and shared.file != str(in_use):
        problems = _without_quotes(problems, shared.file)
    relevant = [each for each in problems if each.severity == "error" or each.file in touched]
    return tuple(relevant[:_KEPT_FINDINGS])


def _without_quotes(problems: list[Problem], file: str) -> list[Problem]:
    """A pull request can name any file of the owner's as its base, and findings would quote it."""
    shown = [each for each in problems if each.file != file]
    if any(each.file == file and each.severity == "error" for each in problems):
        cause = "This new base has errors, which are not shown because it is private."
        shown.append(Problem(file, None, cause, "Run `shunter check . --base-config FILE`."))
    return shown
