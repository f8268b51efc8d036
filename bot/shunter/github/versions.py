"""Which version of the REST API is in use, and what GitHub has said about its end."""

import logging
from collections.abc import Mapping

_LOGGER = logging.getLogger("shunter.github")

VERSION_HEADER = "x-github-api-version"
# The oldest comes first: Enterprise Server has no other, and it saves a request per test merge.
API_VERSIONS = ("2022-11-28", "2026-03-10")


def next_version(version: str) -> str | None:
    return next((each for each in API_VERSIONS if each > version), None)


class ApiVersion:
    """One is shared by all of an App's clients, so each change is found and logged once."""

    def __init__(self) -> None:
        self.current = API_VERSIONS[0]
        self.warning: str | None = None
        """What to tell the operator, once a reply has carried `Sunset` or `Deprecation`."""
        self._logged: set[str] = set()

    def observe(self, headers: Mapping[str, str], method: str, path: str) -> None:
        if "sunset" not in headers and "deprecation" not in headers:
            return
        when = f"on {headers['sunset'][:40]}" if "sunset" in headers else "at a date to come"
        newer = next_version(self.current)
        then = f"Shunter will then use {newer}." if newer else "Upgrade Shunter before then."
        self.warning = f"GitHub's Sunset notice: API version {self.current} ends {when}. {then}"
        if self.current not in self._logged:
            self._logged.add(self.current)
            _LOGGER.warning("%s It came with %s %s.", self.warning, method, path)

    def move_to(self, version: str) -> None:
        if version > self.current:
            _LOGGER.warning("GitHub has ended API version %s. Using %s.", self.current, version)
            self.current, self.warning = version, None
