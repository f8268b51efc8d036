"""Fleets that replace runners by a table, and the keys by which workflows look a runner up."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations

GROUP = "group="

# A workflow cannot sort a list that it computes, so the input repeats a key in other orders.
_REORDERED_LABELS = 5
_REORDERED_SIZE = 16_000


@dataclass(frozen=True, slots=True)
class Runner:
    """What a `runs-on` asks for."""

    labels: tuple[str, ...] = ()
    group: str = ""

    @classmethod
    def of(cls, runs_on: object) -> "Runner":
        """From a label, a list of labels or `{group, labels}`, with no expression left in it."""
        if isinstance(runs_on, Mapping):
            return cls(cls.of(runs_on.get("labels")).labels, str(runs_on.get("group") or ""))
        items = runs_on if isinstance(runs_on, list | tuple) else [runs_on]
        return cls(tuple(str(item) for item in items if item not in (None, "")))

    @classmethod
    def from_key(cls, key: str) -> "Runner":
        """From `a,b` or `group=g,a`, in any order."""
        parts = _parts([key])
        groups = [part for part in parts if part.lower().startswith(GROUP)]
        group = groups[0][len(GROUP) :].strip() if groups else ""
        return cls(tuple(part for part in parts if part not in groups), group)

    @property
    def key(self) -> str:
        """The same for all that GitHub takes to be the same: order and letter case do not count."""
        return self._key(sorted({part.lower() for part in _parts(self.labels)}))

    @property
    def runs_on(self) -> str | list[str] | dict[str, object]:
        if self.group:
            return {"group": self.group} | ({"labels": list(self.labels)} if self.labels else {})
        return self.labels[0] if len(self.labels) == 1 else list(self.labels)

    def _key(self, labels: Iterable[str]) -> str:
        return ",".join([*([GROUP + self.group] if self.group else []), *labels]).lower()

    def spellings(self) -> Iterator[str]:
        """Its key with the labels in each order, the written one first."""
        if len(self.labels) <= _REORDERED_LABELS:
            return map(self._key, permutations(self.labels))
        return iter([self._key(self.labels)])


@dataclass(frozen=True, slots=True)
class Table:
    """Each row holds a runner that workflows ask for, and the one that they get."""

    rows: tuple[tuple[Runner, Runner], ...] = ()

    def get(self, runner: Runner) -> Runner | None:
        key = runner.key
        return next((new for old, new in self.rows if old.key == key), None)

    def as_input(self) -> dict[str, object]:
        """The value of the `runners` input."""
        found: dict[str, object] = {}
        for old, new in self.rows:
            found |= dict.fromkeys((old.key, next(old.spellings())), new.runs_on)
        size = len(json.dumps(found))
        for old, new in sorted(self.rows, key=lambda row: len(row[0].labels)):
            for key in old.spellings():
                if key not in found:
                    size += len(json.dumps({key: new.runs_on}))
                    if size > _REORDERED_SIZE:
                        return found
                    found[key] = new.runs_on
        return found

    def as_json(self) -> str:
        return json.dumps(self.as_input(), separators=(",", ":"))


def _parts(labels: Iterable[str]) -> list[str]:
    """Some autoscalers read one label as a list with commas."""
    return [part.strip() for label in labels for part in label.split(",") if part.strip()]
