"""The files of a checkout: the only part of a migration that does I/O."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shunter.problems import InputError, Problem
from shunter.workflows import WORKFLOWS
from shunter.yamldoc import MAX_SIZE, decode_text, text_encoding


@dataclass(frozen=True, slots=True)
class Change:
    """`before` is None for a new file."""

    path: str
    before: bytes | None
    after: bytes


class Checkout:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._contents: dict[str, bytes | None] = {}

    def workflow_paths(self) -> list[str]:
        folder = self._root / WORKFLOWS
        if not folder.is_dir():
            cause = "There is no such folder here."
            raise InputError(Problem(WORKFLOWS, None, cause, "Give the root of a checkout."))
        files = (file for file in folder.iterdir() if file.suffix in (".yml", ".yaml"))
        return sorted(f"{WORKFLOWS}/{file.name}" for file in files if file.is_file())

    def text(self, path: str) -> str | None:
        """None if the checkout has no such file. Links that lead out of it are not followed."""
        if path not in self._contents:
            self._contents[path] = self._read(path)
        data = self._contents[path]
        return None if data is None else decode_text(data, path)

    def change(self, path: str, text: str) -> Change:
        """A new text for a file that was read, in its encoding and with its byte order mark."""
        before = self._contents[path]
        encoding = text_encoding(before or b"")
        mark = "\ufeff".encode(encoding)
        has_mark = before is not None and before.startswith(mark)
        return Change(path, before, (mark if has_mark else b"") + text.encode(encoding))

    def write(self, changes: Sequence[Change]) -> None:
        """Write every change, or none. Raises `InputError`."""
        staged: list[tuple[Change, Path]] = []
        done: list[Change] = []
        change = None
        try:
            for change in changes:
                if self._read(change.path) != change.before:
                    raise OSError(0, "It changed meanwhile")
                staged.append((change, self._stage(change.path, change.after)))
            for change, temporary in staged:
                temporary.replace(self._resolved(change.path))
                done.append(change)
        except BaseException as error:
            self._restore(done)
            if not isinstance(error, OSError) or change is None:
                raise
            cause = f"The file cannot be written: {error.strerror}."
            remedy = "No file was changed. Put that right, and try again."
            raise InputError(Problem(change.path, None, cause, remedy)) from None
        finally:
            for _, temporary in staged:
                temporary.unlink(missing_ok=True)

    def _resolved(self, path: str) -> Path:
        resolved = Path(os.path.realpath(self._root / path))
        if not resolved.is_relative_to(self._root):
            raise FileNotFoundError(0, "It is outside the checkout")
        return resolved

    def _read(self, path: str) -> bytes | None:
        try:
            file = self._resolved(path)
            if not file.is_file():
                return None
            with file.open("rb") as stream:
                data = stream.read(MAX_SIZE + 1)
        except (FileNotFoundError, ValueError):
            return None
        except OSError as error:
            cause = f"The file cannot be read: {error.strerror}."
            raise InputError(Problem(path, None, cause, "Check its permissions.")) from None
        if len(data) > MAX_SIZE:
            cause = f"The file is larger than {MAX_SIZE // 1024 // 1024} MiB."
            raise InputError(Problem(path, None, cause, "Split it."))
        return data

    def _stage(self, path: str, data: bytes) -> Path:
        target = self._resolved(path)
        handle, name = tempfile.mkstemp(dir=target.parent, prefix=".shunter-")
        temporary = Path(name)
        try:
            with os.fdopen(handle, "wb") as stream:
                stream.write(data)
            if target.exists():
                shutil.copymode(target, temporary)
            else:
                temporary.chmod(0o644)
        except BaseException:
            temporary.unlink()
            raise
        return temporary

    def _restore(self, changes: list[Change]) -> None:
        for change in changes:
            if change.before is None:
                self._resolved(change.path).unlink()
            else:
                self._stage(change.path, change.before).replace(self._resolved(change.path))
