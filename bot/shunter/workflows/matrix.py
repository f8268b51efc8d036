"""The combinations of a job's matrix."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from shunter.budget import spend, spend_on_text
from shunter.workflows.expressions import Unknown, is_known, to_text
from shunter.workflows.expressions.values import equal

MAX_COMBINATIONS = 256
MAX_BEFORE_EXCLUDE = 4096


class MatrixError(ValueError):
    """GitHub would fail the job. The message continues "The matrix ..."."""


@dataclass(frozen=True, slots=True)
class Combination:
    """`shown` are the values in the job's name. Those that `include` merged in are not."""

    values: dict[str, object]
    shown: tuple[str, ...]


def combinations(matrix: object) -> list[Combination]:
    """Expand a matrix whose expressions have been evaluated."""
    if not isinstance(matrix, Mapping):
        raise MatrixError("is not a mapping")
    axes = {key: values for key, values in matrix.items() if key not in ("include", "exclude")}
    for key, values in axes.items():
        if not isinstance(values, list) or not values:
            raise MatrixError(f"has no list of values for `{key}`")
    rows = dict.fromkeys(_rows([range(len(values)) for values in axes.values()]))
    for entry in _entries(matrix, "exclude"):
        for row in _excluded_rows(axes, entry):
            rows.pop(row, None)
    if len(rows) > MAX_COMBINATIONS:
        raise _too_large()
    originals = [
        _combination({key: axes[key][index] for key, index in zip(axes, row, strict=True)})
        for row in rows
        if row
    ]
    added = []
    for entry in _entries(matrix, "include"):
        fixed = {key: value for key, value in entry.items() if key in axes}
        extended = [original for original in originals if _fits(fixed, original.values)]
        spend(len(extended) * len(entry) // 4)
        for original in extended:
            original.values.update({key: entry[key] for key in entry if key not in axes})
        if not extended:
            added.append(_combination(dict(entry)))
    if not originals and not added:
        raise MatrixError("is empty")
    if len(originals) + len(added) > MAX_COMBINATIONS:
        raise _too_large()
    return originals + added


def has_unknown_shape(matrix: object) -> bool:
    """An unknown value in a list still leaves the number of jobs known."""
    if not isinstance(matrix, dict):
        return isinstance(matrix, Unknown)
    included = matrix.get("include")
    lists = [*matrix.values(), *(included if isinstance(included, list) else ())]
    return any(isinstance(item, Unknown) for item in lists) or not is_known(matrix.get("exclude"))


def _rows(choices: Sequence[Sequence[int]]) -> Iterator[tuple[int, ...]]:
    """Every way to take one position from each axis."""
    count = 1
    for choice in choices:
        count *= len(choice)
        if count > MAX_BEFORE_EXCLUDE:
            raise _too_large()
    spend((1 + count) * (8 + len(choices)) // 32)
    return product(*choices)


def _excluded_rows(
    axes: Mapping[str, list[object]], entry: Mapping[str, object]
) -> Iterable[tuple[int, ...]]:
    spend(2 + len(axes))
    if not entry.keys() <= axes.keys():
        return ()
    choices = [
        [index for index, value in enumerate(values) if _fits(entry[key], value)]
        if key in entry
        else range(len(values))
        for key, values in axes.items()
    ]
    return _rows(choices) if all(choices) else ()


def _entries(matrix: Mapping[str, object], key: str) -> list[Mapping[str, object]]:
    entries = matrix.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, Mapping) for entry in entries):
        raise MatrixError(f"has an `{key}` that is not a list of mappings")
    if len(entries) > MAX_COMBINATIONS * 2:
        raise MatrixError(f"has more than {MAX_COMBINATIONS * 2} entries under `{key}`")
    return entries


def _fits(wanted: object, value: object) -> bool:
    """Whether `value` has everything that `wanted` has."""
    spend(2)
    if isinstance(wanted, Mapping):
        return isinstance(value, Mapping) and all(
            key in value and _fits(item, value[key]) for key, item in wanted.items()
        )
    if isinstance(wanted, list):
        if not isinstance(value, list) or len(wanted) > len(value):
            return False
        return all(map(_fits, wanted, value))
    return wanted == value or equal(wanted, value)


def _combination(values: dict[str, object]) -> Combination:
    return Combination(values, tuple(filter(None, _leaves(values))))


def _leaves(value: object) -> Iterator[str]:
    spend(2)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        text = to_text(value)
        spend_on_text(len(text))
        yield text


def _too_large() -> MatrixError:
    return MatrixError(f"has more than {MAX_COMBINATIONS} combinations")
