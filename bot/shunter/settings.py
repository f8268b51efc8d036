"""The server's settings, from the environment and a `.env` file."""

import base64
import codecs
import io
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from dotenv.parser import parse_stream

DEFAULT_DATABASE_URL = "sqlite:///shunter.db"

_LOG_FORMATS = ("text", "json")
_LOG_LEVELS = ("debug", "info", "warning", "error")
_MAX_FILE_BYTES = 1024 * 1024
_PEM = re.compile(r"-----BEGIN ([A-Z ]*PRIVATE KEY)-----([^-]*)-----END \1-----")
_KEY_REMEDY = "Use the .pem file from the App's settings page, whole and without a passphrase."


class SettingsError(ValueError):
    """A setting is missing or wrong. The message names its variable, never a secret."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    app_id: str
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    github_api_url: str = "https://api.github.com"
    database_url: str = field(default=DEFAULT_DATABASE_URL, repr=False)  # may hold a password
    host: str = "127.0.0.1"
    port: int = 3000
    installations: frozenset[str] = frozenset()  # ids and logins; empty allows all
    access_token: str | None = field(default=None, repr=False)
    log_format: str = "text"
    log_level: str = "info"
    handler_timeout: float = 300.0
    drain_timeout: float = 25.0  # Kubernetes kills after 30 seconds
    replica_timeout: float = 30.0

    def __post_init__(self) -> None:
        if missing := self._missing():
            raise SettingsError(
                f"Not set: {', '.join(missing)}. Set these in the environment or in .env, "
                "or run `shunter setup`, which registers the App and writes them."
            )
        tidied = {
            "app_id": str(self.app_id).strip(),
            "private_key": _pem(self.private_key),
            "github_api_url": _api_url(self.github_api_url),
            "installations": frozenset(str(name).casefold() for name in self.installations),
            "access_token": self.access_token or None,
            "log_format": _choice("SHUNTER_LOG_FORMAT", self.log_format, _LOG_FORMATS),
            "log_level": _choice("SHUNTER_LOG_LEVEL", self.log_level, _LOG_LEVELS),
        }
        for name, value in tidied.items():
            object.__setattr__(self, name, value)
        _load_key(self.private_key)
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,64}", self.app_id):
            raise SettingsError("SHUNTER_APP_ID must be the App's id or its client id.")
        if not 0 <= self.port <= 65535:
            raise SettingsError(f"PORT must be from 0 to 65535, not {self.port}.")
        for name in ("handler_timeout", "drain_timeout", "replica_timeout"):
            if not 0 < getattr(self, name) < math.inf:
                raise SettingsError(f"SHUNTER_{name.upper()} must be a positive number of seconds.")

    def _missing(self) -> list[str]:
        required = {
            "SHUNTER_APP_ID": self.app_id,
            "SHUNTER_PRIVATE_KEY (or SHUNTER_PRIVATE_KEY_FILE)": self.private_key,
            "SHUNTER_WEBHOOK_SECRET": self.webhook_secret,
        }
        return [name for name, value in required.items() if not str(value or "").strip()]

    @classmethod
    def from_env(cls, environ: Mapping[str, str] | None = None) -> Self:
        """Read `environ`, by default the process's environment on top of `./.env`."""
        given = read_environment() if environ is None else environ
        env = {name: value.strip() for name, value in given.items() if value.strip()}
        values: dict[str, Any] = {}
        for name, convert in _OPTIONAL.items():
            variable = "PORT" if name == "port" else f"SHUNTER_{name.upper()}"
            if variable in env:
                try:
                    values[name] = convert(env[variable])
                except SettingsError:
                    raise
                except ValueError:
                    raise SettingsError(
                        f"{variable} must be a number, not {env[variable]!r}."
                    ) from None
        return cls(
            app_id=env.get("SHUNTER_APP_ID", ""),
            private_key=_key_text(env),
            webhook_secret=env.get("SHUNTER_WEBHOOK_SECRET", ""),
            **values,
        )

    @property
    def signing_key(self) -> RSAPrivateKey:
        return _load_key(self.private_key)

    @property
    def is_enterprise_server(self) -> bool:
        return self.github_api_url.endswith("/api/v3")

    def allows(self, installation_id: int | None, login: str | None) -> bool:
        """Whether Shunter works for this installation, on the account with this login."""
        if not self.installations or str(installation_id or "") in self.installations:
            return True
        # A login of digits must not pass for the installation with that id.
        return bool(login and not login.isdigit() and login.casefold() in self.installations)


def _names(text: str) -> frozenset[str]:
    names = frozenset(name.removeprefix("@") for name in re.findall(r"[^\s,;]+", text))
    if not names or not all(re.fullmatch(r"[A-Za-z0-9_-]+", name) for name in names):
        raise SettingsError(
            f"SHUNTER_INSTALLATIONS must list installation ids or account logins, not {text!r}."
        )
    return names


_OPTIONAL: dict[str, Callable[[str], object]] = {
    "github_api_url": str,
    "database_url": str,
    "host": str,
    "port": int,
    "installations": _names,
    "access_token": str,
    "log_format": str,
    "log_level": str,
    "handler_timeout": float,
    "drain_timeout": float,
    "replica_timeout": float,
}


def read_environment(dotenv: Path = Path(".env")) -> dict[str, str]:
    """The environment, on top of the file. Values are literal: a secret may hold a `$`."""
    values = {}
    if dotenv.is_file():
        for binding in parse_stream(io.StringIO(_read_text(dotenv, str(dotenv)), newline=None)):
            if binding.error:
                text = binding.original.string
                line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
                raise SettingsError(
                    f"{dotenv}:{line}: This is not NAME=value. "
                    "Put a value of several lines in double quotes, and close each quote."
                )
            if binding.key and binding.value is not None:
                values[binding.key.upper()] = binding.value
    return values | {name: value for name, value in os.environ.items() if value}


def _read_text(path: Path, label: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read {label}: {error.strerror}.") from None
    if len(data) > _MAX_FILE_BYTES:
        raise SettingsError(f"Cannot read {label}: it is larger than 1 MB.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise SettingsError(f"Cannot read {label}: it is not UTF-8 text. Save it as UTF-8.")
    return text


def _key_text(env: Mapping[str, str]) -> str:
    text, file = env.get("SHUNTER_PRIVATE_KEY", ""), env.get("SHUNTER_PRIVATE_KEY_FILE")
    if not file:
        return text
    if text:
        raise SettingsError("Set SHUNTER_PRIVATE_KEY or SHUNTER_PRIVATE_KEY_FILE, not both.")
    if "PRIVATE KEY" in file or len(file) > 1000:
        raise SettingsError("SHUNTER_PRIVATE_KEY_FILE holds a key. Use SHUNTER_PRIVATE_KEY for it.")
    label = f"SHUNTER_PRIVATE_KEY_FILE ({file})"
    if not (text := _read_text(Path(file).expanduser(), label)).strip():
        raise SettingsError(f"{label} is empty. {_KEY_REMEDY}")
    return text


def _pem(text: str) -> str:
    """Clean PEM, from PEM whose newlines were escaped or lost, or from its base64."""
    if "-----" not in text:
        if text.strip().endswith(".pem"):
            raise SettingsError("SHUNTER_PRIVATE_KEY holds a path. Use SHUNTER_PRIVATE_KEY_FILE.")
        try:
            text = base64.b64decode(text + "==").decode()
        except ValueError:
            text = ""
    found = _PEM.search(re.sub(r"\\+[rn]", "\n", text))
    if not found:
        raise SettingsError(f"The private key is neither PEM nor PEM in base64. {_KEY_REMEDY}")
    lines = re.findall(".{1,64}", "".join(found[2].split()))
    return "\n".join([f"-----BEGIN {found[1]}-----", *lines, f"-----END {found[1]}-----", ""])


@lru_cache(maxsize=4)  # loading checks the primes, which takes 50 ms
def _load_key(pem: str) -> RSAPrivateKey:
    try:
        key = load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise SettingsError(f"The private key is damaged or encrypted. {_KEY_REMEDY}") from None
    if not isinstance(key, RSAPrivateKey):
        raise SettingsError(f"The private key is not an RSA key. {_KEY_REMEDY}")
    return key


def _api_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        fine = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        fine = False
    if not fine or parts.username or parts.query or parts.hostname == "github.com":
        raise SettingsError(
            "SHUNTER_GITHUB_API_URL must look like https://api.github.com, "
            "or https://HOST/api/v3 for Enterprise Server."
        )
    return url.rstrip("/")


def _choice(variable: str, value: str, choices: tuple[str, ...]) -> str:
    if value.lower() not in choices:
        raise SettingsError(f"{variable} must be one of {', '.join(choices)}, not {value!r}.")
    return value.lower()
