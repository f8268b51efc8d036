"""Fetching the config that another one `extends`."""

from msgspec import Struct

from shunter.config import CONFIG_PATH, BaseConfig, BaseRef, base_named
from shunter.github import GitHub, NotFound, Refused
from shunter.github.repo import RepoAPI
from shunter.problems import InputError, Problem
from shunter.results.checks import digest


class _Repository(Struct, frozen=True):
    full_name: str
    private: bool


class RemoteBase(Struct, frozen=True):
    """GitHub's answer about a base."""

    ref: BaseRef
    source: bytes | None = None
    private: bool = True  # also if the repository cannot be seen
    refusal: str = ""  # GitHub's message

    @property
    def version(self) -> str:
        return digest(self.source, self.private, self.refusal)


def base_of(source: bytes, repository: str) -> BaseRef | None:
    """What that repository's config extends. Raises `InputError`."""
    if (named := base_named(source)) is None:
        return None
    ref, line = named
    if ref.owner.casefold() != (owner := repository.partition("/")[0]).casefold():
        cause = f"`{ref.repository}` belongs to another owner."
        raise InputError(Problem(CONFIG_PATH, line, cause, f"Extend a repository of `{owner}`."))
    return ref


async def fetch_base(github: GitHub, ref: BaseRef) -> RemoteBase:
    try:
        home = await github.fetch(f"/repos/{ref.repository}", _Repository)
        if home.full_name.partition("/")[0].casefold() != ref.owner.casefold():
            return RemoteBase(ref)  # GitHub redirects to a repository that was given away
        return RemoteBase(ref, await RepoAPI(github, home.full_name).file(ref.path), home.private)
    except NotFound:
        return RemoteBase(ref)
    except Refused as refusal:
        return RemoteBase(ref, refusal=refusal.message)


async def usable_base(
    github: GitHub, repository: str, source: bytes, base: RemoteBase
) -> BaseConfig:
    """The base of the config `source`, if that repository may use it. Raises `InputError`."""
    home = base.ref.repository
    if base.refusal:
        cause = f"GitHub refused to serve `{base.ref}`: {base.refusal}"
        remedy = f"Add `{home}` to this installation of the App."
    elif base.private and not await _is_private(github, repository):
        # One message for both, or a pull request could find out which private repositories exist.
        cause = f"`{home}` does not exist, or is private."
        remedy = "A public repository cannot extend a private one: its checks would show the base."
    elif base.source is None:
        cause = f"`{base.ref}` does not exist, or the App cannot see it."
        remedy = f"Correct `extends`, add the file, or add `{home}` to this installation."
    else:
        return BaseConfig(str(base.ref), base.source, base.private)
    _, line = base_named(source) or (None, None)
    raise InputError(Problem(CONFIG_PATH, line, cause, remedy))


async def read_base(github: GitHub, repository: str, source: bytes) -> BaseConfig | None:
    """None if the config `source` extends nothing. Raises `InputError`."""
    if (ref := base_of(source, repository)) is None:
        return None
    return await usable_base(github, repository, source, await fetch_base(github, ref))


async def _is_private(github: GitHub, repository: str) -> bool:
    return (await github.fetch(f"/repos/{repository}", _Repository)).private
