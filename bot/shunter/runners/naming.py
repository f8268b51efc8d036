"""How experiments are spelt in a runner label."""

from collections.abc import Iterable
from dataclasses import dataclass

from shunter import globs


@dataclass(frozen=True, slots=True)
class Naming:
    fleet: str = "lf"
    canary_fleet: str = "lf.c"
    separator: str = "."
    default_prefix: str = ""
    exception_branches: tuple[str, ...] = ("main", "nightly", "release", "landchecks")
    tables: tuple[str, ...] = ()  # the experiments that replace runners, and have no prefix

    def prefix(self, experiments: Iterable[str], canary: bool = False) -> str:
        """The fleet, if it is among `experiments`, then the first of the others."""
        names = [name for name in experiments if name not in self.tables]
        parts = [name for name in names if name != self.fleet][:1]
        if self.fleet in names:
            parts.insert(0, self.canary_fleet if canary else self.fleet)
        return "".join(part + self.separator for part in parts) or self.default_prefix

    def is_exception_branch(self, branch: str) -> bool:
        """An entry matches the part before the first slash, or the whole name."""
        first_part = branch.partition("/")[0]
        return any(
            globs.matches(pattern, first_part) or globs.matches(pattern, branch)
            for pattern in self.exception_branches
        )
