"""Each stored field is written only by the module under whose name `ci/state.py` lists it."""

import ast
import inspect
import re
from pathlib import Path

import shunter_handlers
from shunter.ci.state import HeadTest, LaneState

MUTATORS = {"append", "pop", "remove", "setdefault", "update", "clear", "extend"}


def owners(struct):
    found, owner = {}, None
    for line in inspect.getsource(struct).splitlines():
        if heading := re.fullmatch(r"    # (\w+)", line):
            owner = heading[1]
        elif field := re.match(r"    (\w+): ", line):
            found[field[1]] = owner
    return found


OWNERS = {"test": owners(HeadTest), "state": owners(LaneState)}


def writes(source):
    """Each `test.FIELD` and `state.FIELD` that is assigned to, deleted from or changed in place."""
    for node in ast.walk(ast.parse(source)):
        if (isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load)) or (
            isinstance(node, ast.Attribute) and node.attr in MUTATORS
        ):
            node = node.value
        elif not isinstance(node, ast.Attribute) or isinstance(node.ctx, ast.Load):
            continue
        if isinstance(node, ast.Attribute):
            holder = ast.unparse(node.value).rpartition(".")[2]
            if node.attr in OWNERS.get(holder, ()):
                yield holder, node.attr


def test_each_kind_of_write_is_seen():
    source = "ci.test.commit = 1; del test.reruns[k]; state.heads.append(h); x = test.polls[1]"
    assert {field for _, field in writes(source)} == {"commit", "reruns", "heads"}


def test_each_field_has_one_writer():
    modules = Path(shunter_handlers.__file__).parent.glob("*.py")
    written = {(path.stem, *each) for path in modules for each in writes(path.read_text())}
    assert len(written) > 40
    assert [each for each in written if OWNERS[each[1]][each[2]] != each[0]] == []
