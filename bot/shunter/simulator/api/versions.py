"""API versions: which ones are served, and the notice that one will end."""

from email.utils import formatdate

from shunter.simulator.api.request import NEWER_API_VERSION, OLDER_API_VERSION, Request
from shunter.simulator.state import Refusal

_NOTICE_SECONDS = 2 * 365 * 24 * 3600


def check(request: Request) -> None:
    version = request.version
    if version == OLDER_API_VERSION:
        if request.old_version_is_gone:
            raise Refusal(410, f'The API version "{version}" is no longer supported.')
    elif version != NEWER_API_VERSION or request.world.faults.enterprise_server:
        raise Refusal(400, f'The API version "{version}" is not supported.')


def notice(request: Request) -> dict[str, str]:
    end = request.world.faults.old_api_ends_at
    if end is None or request.version != OLDER_API_VERSION or request.old_version_is_gone:
        return {}
    return {
        "Deprecation": formatdate(end - _NOTICE_SECONDS, usegmt=True),
        "Sunset": formatdate(end, usegmt=True),
    }
