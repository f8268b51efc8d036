"""`shunter check` on a repository's default branch, read through the API."""

import asyncio

from shunter.ci.base_config import read_base
from shunter.config import CONFIG_PATH, BaseConfig
from shunter.github import GitHub
from shunter.github.repo import RepoAPI
from shunter.problems import InputError, Problem
from shunter.validate import check_repository
from shunter.workflows import WORKFLOWS

_PARALLEL_READS = 8


class _Files(dict[str, bytes]):
    """Notes what the check looked for in vain: a local action can be anywhere."""

    def __init__(self) -> None:
        super().__init__()
        self.missed: set[str] = set()

    def __contains__(self, path: object) -> bool:
        if not super().__contains__(path):
            self.missed.add(str(path))
            return False
        return True


async def check_branch(
    github: GitHub, name: str, branch: str, *, enterprise_server: bool
) -> tuple[dict[str, bytes], BaseConfig | None, list[Problem]]:
    """The files that matter, by path, the config's base, and what is wrong with them."""
    repo = RepoAPI(github, name)
    wanted = {
        entry.path
        for folder in ("", ".github", WORKFLOWS)
        for entry in await repo.directory(folder, branch)
        if entry.type == "file" and _matters(folder, entry.name.lower())
    }
    files, asked = _Files(), set(wanted)
    files.update(await _read(repo, branch, sorted(wanted)))
    try:
        base = await read_base(github, name, files.get(CONFIG_PATH, b""))
    except InputError as error:
        return dict(files), None, list(error.problems)
    while True:
        problems = check_repository(files, enterprise_server=enterprise_server, base=base)
        wanted = {path for path in files.missed - asked if _is_action(path)}
        if not wanted:
            return dict(files), base, problems
        files.update(await _read(repo, branch, sorted(wanted)))
        asked |= wanted


def _matters(folder: str, name: str) -> bool:
    return name.endswith((".yml", ".yaml")) and (folder == WORKFLOWS or "shunter" in name)


def _is_action(path: str) -> bool:
    return not path.startswith("..") and path.rpartition("/")[2] in ("action.yml", "action.yaml")


async def _read(repo: RepoAPI, branch: str, paths: list[str]) -> dict[str, bytes]:
    found = {}
    for start in range(0, len(paths), _PARALLEL_READS):
        batch = paths[start : start + _PARALLEL_READS]
        reads = [repo.file(path, branch) for path in batch]
        for path, answer in zip(
            batch, await asyncio.gather(*reads, return_exceptions=True), strict=True
        ):
            if isinstance(answer, BaseException):
                raise answer
            if answer is not None:
                found[path] = answer
    return found
