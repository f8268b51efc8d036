"""Saves a new App's credentials, in a file that only its owner can read."""

import base64
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

ENV_FILE = ".env"

_CREDENTIALS = (
    "SHUNTER_APP_ID",
    "SHUNTER_PRIVATE_KEY",
    "SHUNTER_PRIVATE_KEY_FILE",
    "SHUNTER_WEBHOOK_SECRET",
)
_HEADER = "# Written by `shunter setup`. Whoever reads this can act as the App: never commit it.\n"


class SetupError(Exception):
    """The message has the cause and the remedy, and no secret."""


def require_room(folder: Path, environ: Mapping[str, str]) -> None:
    """GitHub returns the credentials only once, so check first that they can be saved."""
    if os.path.lexists(folder / ENV_FILE):
        raise SetupError(
            f"{folder / ENV_FILE} exists, and setup overwrites nothing. If it holds an App, test "
            "that with `shunter doctor`. For a new App, use another folder or move the file aside."
        )
    if taken := [name for name in _CREDENTIALS if environ.get(name)]:
        raise SetupError(
            f"The environment has {', '.join(taken)}, which would outrank the new App's "
            f"{ENV_FILE}. Unset that first."
        )
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise SetupError(
            f"Cannot write in {folder}: {error.strerror}. Run setup in a folder of your own."
        ) from error


def one_line_key(pem: str) -> str:
    """In this form, Compose, systemd and Kubernetes can all read the file as it is."""
    return base64.b64encode(pem.encode()).decode()


def save(folder: Path, values: Mapping[str, str]) -> Path:
    """Write `.env`, or a file beside it if one has appeared meanwhile."""
    path = folder / ENV_FILE
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        descriptor, name = tempfile.mkstemp(prefix="shunter-", suffix=ENV_FILE, dir=folder)
        path = Path(name)
    with os.fdopen(descriptor, "w", encoding="utf-8", newline="\n") as file:
        file.write(_HEADER)
        file.writelines(f"{name}={_quoted(value)}\n" for name, value in values.items())
        file.flush()
        os.fsync(descriptor)
    return path


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w.:/+=-]+", value):
        return value
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
