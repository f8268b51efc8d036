"""As much of GitHub's GraphQL API as reads blobs by their ids."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from shunter.simulator.api import auth
from shunter.simulator.api.request import Request
from shunter.simulator.api.routing import route
from shunter.simulator.state import Json, Refusal, Repo

if TYPE_CHECKING:
    from graphql import GraphQLSchema

ENTERPRISE_PATH = "/api/graphql"
_MAX_TEXT_BYTES = 512_000  # https://github.com/sveltia/sveltia-cms/issues/950
_SCHEMA = """
    scalar GitObjectID
    interface GitObject { oid: GitObjectID! }
    type Blob implements GitObject {
        oid: GitObjectID!, byteSize: Int!, isBinary: Boolean, isTruncated: Boolean!, text: String
    }
    type Repository { object(oid: GitObjectID): GitObject }
    type Query { repository(owner: String!, name: String!): Repository }
"""


class _Body(Struct):
    query: str
    variables: dict[str, Any] | None = None


@route("POST /graphql", caller="anyone")
def answer(request: Request) -> Json:
    """It takes nothing from the quota of the REST API. An error in the query is a 200."""
    from graphql import graphql_sync  # slow to import, and most simulations never need it

    if "Authorization" not in request.headers:
        raise Refusal(401, "This endpoint requires you to be authenticated.")
    request.token = auth.check_token(request.world, request.headers["Authorization"])
    body, root = request.body(_Body), {"repository": partial(_repository, request)}
    return dict(graphql_sync(_schema(), body.query, root, variable_values=body.variables).formatted)


@cache
def _schema() -> GraphQLSchema:
    from graphql import build_schema

    return build_schema(_SCHEMA)


def _repository(request: Request, info: object, owner: str, name: str) -> Json:
    repo, token = request.world.repos.get(f"{owner}/{name}".lower()), request.token
    if repo is None or (repo.private and not (token and token.installation is repo.installation)):
        raise LookupError(f"Could not resolve to a Repository with the name '{owner}/{name}'.")
    request.opened = repo
    return {"object": partial(_blob, request, repo)}


def _blob(request: Request, repo: Repo, info: object, oid: str = "") -> Json | None:
    try:
        request.require("contents", "read")
    except Refusal as refusal:
        raise PermissionError(refusal.message) from None
    if (content := repo.git.blobs.get(oid)) is None:
        return None
    is_truncated, is_binary = len(content) > _MAX_TEXT_BYTES, b"\0" in content[:8000]
    return {
        "__typename": "Blob",
        "oid": oid,
        "byteSize": len(content),
        "isBinary": None if is_truncated else is_binary,
        "isTruncated": is_truncated,
        "text": None if is_binary else content[:_MAX_TEXT_BYTES].decode(errors="replace"),
    }
