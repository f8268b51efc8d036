"""Who is calling: the App by its JWT, or an installation by its token."""

import secrets
from functools import lru_cache

import jwt

from shunter.simulator.keys import loaded_key
from shunter.simulator.state import Installation, Json, Refusal
from shunter.simulator.world import Token, World

_JWT_LIFETIME = 600
_TOKEN_LIFETIME = 3600
_UNDECODABLE = "A JSON web token could not be decoded"


def github_time(world: World) -> float:
    return world.now() + world.faults.clock_offset


@lru_cache(maxsize=256)
def _claims(token: str, private_key: str) -> Json:
    public_key = loaded_key(private_key).public_key()
    try:
        # The times are checked by the caller, against the injected clock.
        return jwt.decode(token, public_key, ["RS256"], {"verify_exp": False, "verify_iat": False})
    except jwt.InvalidTokenError:
        raise Refusal(401, _UNDECODABLE) from None


def check_jwt(world: World, authorization: str) -> None:
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer":
        raise Refusal(401, _UNDECODABLE)
    claims = _claims(token, world.app.private_key)
    issued, expires, now = claims.get("iat"), claims.get("exp"), github_time(world)
    if str(claims.get("iss")) not in (str(world.app.id), world.app.client_id):
        raise Refusal(401, "'Issuer' claim ('iss') must be the App's id or client id")
    if not isinstance(issued, int) or issued > now:
        raise Refusal(
            401,
            "'Issued at' claim ('iat') must be an Integer representing the time that the "
            "assertion was issued",
        )
    if not isinstance(expires, int) or expires <= now:
        raise Refusal(
            401,
            "'Expiration time' claim ('exp') must be a numeric value representing the future "
            "time at which the assertion expires",
        )
    if expires > now + _JWT_LIFETIME:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")


def issue_token(
    world: World, installation: Installation, permissions: dict[str, str] | None = None
) -> str:
    """In the long form, about 520 characters with `.` and `-`."""
    _check_not_suspended(installation)
    parts = (secrets.token_urlsafe(size) for size in (30, 280, 66))
    text = f"ghs_{world.app.id}_{'.'.join(parts)}-w"
    granted = dict(permissions or installation.permissions)
    now = github_time(world)
    world.tokens[text] = Token(installation, granted, now + _TOKEN_LIFETIME, now)
    return text


def check_token(world: World, authorization: str) -> Token:
    scheme, _, text = authorization.partition(" ")
    token = world.tokens.get(text) if scheme.lower() in ("bearer", "token") else None
    if (
        token is None
        or token.expires_at <= github_time(world)
        or token.installation.id not in world.installations
    ):
        raise Refusal(401, "Bad credentials")
    if (
        world.faults.new_token_lag
        and github_time(world) < token.issued_at + world.faults.new_token_lag
    ):
        world.timeline.note_trouble()
        raise Refusal(401, "Bad credentials")
    _check_not_suspended(token.installation)
    return token


def _check_not_suspended(installation: Installation) -> None:
    if installation.suspended_at is not None:
        raise Refusal(403, "This installation has been suspended")
