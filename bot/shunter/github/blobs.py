"""Reading many files in one request, which only the GraphQL API can."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import gidgethub
import msgspec

from shunter.github.errors import GitHubError

if TYPE_CHECKING:
    from shunter.github import GitHub


class _Blob(msgspec.Struct):
    text: str | None = None


class _Answer(msgspec.Struct):
    repository: dict[str, _Blob | None]


async def read_blobs(github: GitHub, full_name: str, shas: Sequence[str]) -> dict[str, bytes]:
    """Those that came whole, by id: none if the request fails. Read the others one by one.

    GraphQL cuts a large file short, recodes text and omits what is binary, so only content that
    has the hash that was asked for is believed.
    """
    owner, _, name = full_name.partition("/")
    ids = {f"f{number}": sha for number, sha in enumerate(shas)}
    declared = "".join(f", ${each}: GitObjectID" for each in ids)
    fields = " ".join(f"{each}: object(oid: ${each}) {{ ...text }}" for each in ids)
    query = (
        f"query($owner: String!, $name: String!{declared}) "
        f"{{ repository(owner: $owner, name: $name) {{ {fields} }} }} "
        "fragment text on Blob { text }"
    )
    try:
        data = await github.graphql(query, owner=owner, name=name, **ids)
        blobs = msgspec.convert(data, _Answer).repository.values()
        contents = [blob.text.encode() for blob in blobs if blob and blob.text is not None]
    except (GitHubError, gidgethub.GitHubException, ValueError):
        return {}
    return {sha: content for content in contents if (sha := _blob_id(content)) in shas}


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
