"""One fleet under `runners.fleets`: a table from the runners asked for to those given."""

from contextlib import suppress

from shunter.config.shapes import (
    Key,
    ListOf,
    Place,
    Refused,
    Schema,
    Section,
    Text,
    mapping,
    quote,
)
from shunter.runners import Runner, Table
from shunter.runners.tables import GROUP

# The table travels in a dispatch's inputs, which share 65,535 characters, and in a check run.
MAX_TABLE_SIZE = 24_000

_NO_EXPRESSION = r"(?!.*\$\{\{)"
_LABEL = Text(
    "a runner label",
    "Write a label, a list of labels or `{group: NAME}`, with no expression.",
    rf"{_NO_EXPRESSION}(?![Gg][Rr][Oo][Uu][Pp]=).*\S.*",
    str.strip,
)
_KEY = Text(
    "a runner to replace",
    "Write a label, labels with commas, or `group=NAME`, with no brackets or expression.",
    rf"{_NO_EXPRESSION}[^\[\]]*[^\s,\[\]][^\[\]]*",
)
_GROUP = Section(
    Runner,
    {
        "group": Key(
            Text("a runner group", "Write its name.", rf"{_NO_EXPRESSION}.*\S.*", str.strip),
            "The runner group.",
        ),
        "labels": Key(ListOf(_LABEL), "The labels that the runner must have."),
    },
)


class FleetTable:
    def read(self, value: object, place: Place) -> Table:
        node = mapping(value, place)
        if not node:
            remedy = "Add a row such as `ubuntu-latest: linux-x64-8core`."
            raise place.refuse(f"The fleet {place.name} replaces no runner.", remedy)
        rows: dict[str, tuple[Runner, Runner]] = {}
        for written, item in node.items():
            here = place.at(node.line_of(written), written)
            with suppress(Refused):
                old = _read_key(written, here)
                if old.key in rows:
                    remedy = "Keep one. Order and letter case do not count."
                    raise here.refuse(f"{quote(written)} is given twice.", remedy)
                rows[old.key] = old, _read_runner(item, here)
        table = Table(tuple(rows.values()))
        if len(table.as_json()) > MAX_TABLE_SIZE:
            cause = f"The fleet {place.name} takes more than {MAX_TABLE_SIZE:,} characters as JSON."
            raise place.refuse(cause, "Remove rows, or use a prefix.")
        return table

    def schema(self) -> Schema:
        label = _LABEL.schema()
        labels = {"anyOf": [label, {"type": "array", "items": label, "minItems": 1}]}
        group = _GROUP.schema() | {
            "type": "object",
            "anyOf": [
                {"required": ["group"]},
                {"required": ["labels"], "properties": {"labels": labels}},
            ],
        }
        return {
            "type": "object",
            "minProperties": 1,
            "propertyNames": {"pattern": _KEY.schema()["pattern"]},
            "additionalProperties": {"anyOf": [labels, group]},
        }


def _read_key(written: str, place: Place) -> Runner:
    runner = Runner.from_key(str(_KEY.read(written, place)))
    groups = sum(part.strip().lower().startswith(GROUP) for part in written.split(","))
    if groups != bool(runner.group):
        cause = f"{quote(written)} must name one group."
        raise place.refuse(cause, "Write `group=NAME`, and any labels after a comma.")
    return runner


def _read_runner(value: object, place: Place) -> Runner:
    errors = len(place.errors)
    runner = (
        _GROUP.read(value, place)
        if isinstance(value, dict)
        else Runner.of(ListOf(_LABEL).read(value, place))
    )
    assert isinstance(runner, Runner)
    if not runner.key and len(place.errors) == errors:
        raise place.refuse(f"{place.name} is given no runner.", _LABEL.remedy)
    if isinstance(value, str) and "," in value and "=" not in value:
        cause = f"{quote(value)} is sent as one label."
        place.warn(cause, "For several labels, write a list: `[a, b]`.")
    return runner
