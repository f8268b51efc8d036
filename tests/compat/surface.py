"""Lists the public surface of the installed Shunter. This is how the released listing was made:

/path/to/fa08096/.venv/bin/python -m tests.compat.surface > tests/compat/fa08096/surface.txt

A member is listed by the way to it from an exported name, such as `shunter:Context.repo.pull`.
So a class that is not exported may be renamed or moved.
"""

import ast
import inspect
import json
import re
import sys
import textwrap
from collections import deque
from dataclasses import fields
from functools import cache
from importlib import import_module
from pathlib import Path

import click

import shunter
from shunter import settings
from shunter.cli import main as command_line
from shunter.simulator import Rig
from shunter.testing import fixtures
from shunter.web.routes import ROUTES

MODULES = ("shunter", "shunter.runners", "shunter.simulator")
# The server's and the simulator's own workings, which a program reaches only by prying.
_INTERNAL = {"World", "Repo", "Alarm", "Objects", "Workflow", "Metrics", "Transport", "Tokens"}
_STARS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def parameters(function):
    """Such as `["key", "limit=", "*", "ttl="]`, where `=` marks a default."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # an exception class with no constructor of its own
        return []
    listed = []
    for each in signature.parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(name[0] == "*" for name in listed):
            listed.append("*")
        default = "" if each.default is each.empty else "="
        listed.append(_STARS.get(each.kind, "") + each.name + default)
    return [name for name in listed if name != "self"]


def _is_ours(value):
    return inspect.isclass(value) and getattr(value, "__module__", "").startswith("shunter.")


@cache
def _tree(module):
    return ast.parse(inspect.getsource(sys.modules[module]))


def _classes_in(annotation, module):
    """Our classes that an annotation names, also those imported for type checking alone."""
    imported = {
        alias.asname or alias.name: (node.module, alias.name)
        for node in ast.walk(_tree(module))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    found = []
    for dotted in re.findall(r"[A-Za-z_][\w.]*", ast.unparse(annotation) if annotation else ""):
        first, *rest = dotted.split(".")
        home, name = imported.get(first, (module, first))
        value = getattr(import_module(home), name, None)
        for part in rest:
            value = getattr(value, part, None)
        found += [value] if _is_ours(value) else []
    return found


@cache
def members(cls):
    """Each public member, with the classes of ours that it holds or returns."""
    found = {}
    for base in filter(_is_ours, reversed(cls.__mro__)):
        found |= {name: [] for name in vars(base)}
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        for node in ast.walk(definition):
            is_assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_assigned and ast.unparse(node.value) == "self":
                found.setdefault(node.attr, [])
        for node in definition.body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                found[node.name] = _classes_in(node.returns, base.__module__)
            elif isinstance(node, ast.AnnAssign):
                found[node.target.id] = _classes_in(node.annotation, base.__module__)
    for name, value in vars(_examples()[cls]).items() if cls in _examples() else ():
        found[name] = [type(value)] if _is_ours(type(value)) else []
    return {name: classes for name, classes in found.items() if not name.startswith("_")}


@cache
def _examples():
    """Objects whose attributes have no annotations."""
    rig = Rig(shunter.App())
    services = object.__new__(import_module("shunter.context").Services)
    context = object.__new__(shunter.Context)
    context.services, context.clock = services, rig.clock
    return {Rig: rig, type(rig.github): rig.github, shunter.Context: context}


def _signature(value):
    return parameters(value) if inspect.isroutine(value) or inspect.isclass(value) else None


def look_up(path):
    """The parameters of what `path` leads to, or None if it is not called. Raises if it is gone."""
    module, _, dotted = path.partition(":")
    first, *rest = dotted.split(".")
    value = getattr(import_module(module), first)
    if inspect.ismodule(value) and rest:
        return _signature(getattr(value, rest[0]))
    classes = [value]
    for name in rest:
        owners = [cls for cls in classes if name in members(cls)]
        if not owners:
            raise AttributeError(path)
        value, classes = getattr(owners[0], name, None), members(owners[0])[name]
        value = value if inspect.isfunction(value) or inspect.ismethod(value) else None
    return _signature(value)


def _python_paths():
    queue, seen = deque(), set()
    for module in map(import_module, MODULES):
        for name in module.__all__:
            path, value = f"{module.__name__}:{name}", getattr(module, name)
            yield path
            if inspect.ismodule(value):
                functions = inspect.getmembers(value, inspect.isfunction)
                own = [each for each, f in functions if f.__module__ == value.__name__]
                yield from (f"{path}.{each}" for each in own if not each.startswith("_"))
            elif _is_ours(value):
                queue.append((path, value))
    while queue:
        path, cls = queue.popleft()
        if cls in seen or cls.__name__ in _INTERNAL:
            continue
        seen.add(cls)
        for name, classes in sorted(members(cls).items()):
            yield f"{path}.{name}"
            queue += [(f"{path}.{name}", each) for each in classes]


def _commands(command, words):
    yield f"command {words}"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    yield from (f"command {words} <{each.name}>" for each in arguments)
    for option in (each for each in command.params if isinstance(each, click.Option)):
        yield from (f"command {words} {flag}" for flag in option.opts + option.secondary_opts)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{words} {name}")


def _config_keys(schema, path):
    for name, inner in schema.get("properties", {}).items():
        yield f"config {path}{name}"
        yield from _config_keys(inner, f"{path}{name}.")
    for name in ("additionalProperties", "items"):
        if isinstance(schema.get(name), dict):
            yield from _config_keys(schema[name], f"{path}*.")
    for inner in schema.get("patternProperties", {}).values():
        yield from _config_keys(inner, f"{path}*.")
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from _config_keys(inner, path)


def other_names():
    """Commands and flags, config keys, variables, fixtures, routes, metrics and `/ci` commands."""
    package = Path(shunter.__file__).parent
    # tests/config/test_schema.py holds this file to the parser.
    schema = json.loads((package.parents[1] / "docs/shunter.schema.json").read_text())
    variables = re.findall(r"SHUNTER_[A-Z_]*[A-Z]", inspect.getsource(settings))
    variables += [f"SHUNTER_{each.name.upper()}" for each in fields(settings.Settings)]
    metrics = import_module("shunter.metrics").Metrics().registry.collect()
    return {
        *_commands(command_line, "shunter"),
        *_config_keys(schema, ""),
        *(f"variable {name}" for name in variables),
        *(f"fixture {name}" for name in dir(fixtures) if name.startswith("shunter_")),
        *(f"route {method} {path}" for method, path, _ in ROUTES),
        *(f"metric {each.name}" for each in metrics if each.name.startswith("shunter")),
        *(f"comment /ci {name}" for name in shunter.App.with_installed_handlers().commands),
    }


if __name__ == "__main__":
    for path in sorted(set(_python_paths())):
        listed = look_up(path)
        print(f"python {path}" + ("" if listed is None else f"({', '.join(listed)})"))
    print(*sorted(other_names()), sep="\n")
