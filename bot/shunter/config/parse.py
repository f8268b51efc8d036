"""Reading `.github/shunter.yml`, and describing it to editors."""

from contextlib import suppress
from graphlib import CycleError
from typing import Any

from shunter.config.extends import EXTENDS, BaseConfig, BaseRef, in_own_file, merge
from shunter.config.keys import CONFIG
from shunter.config.shapes import Place, Refused, TooManyErrors, mapping, quote
from shunter.config.types import CONFIG_PATH, Config
from shunter.problems import InputError, Problem, work_limit
from shunter.yamldoc import MAX_STEPS, YamlMap, decode_text, dump_yaml, load_yaml


def parse_config(
    source: str | bytes, file: str = CONFIG_PATH, base: BaseConfig | None = None
) -> Config:
    """An empty file is the default config. Raises `InputError` with every problem, up to 100.

    A config with `extends` needs its `base`.
    """
    config, problems = read_config(source, file, base)
    if config is None:
        raise InputError(*(problem for problem in problems if problem.severity == "error"))
    return config


def read_config(
    source: str | bytes, file: str, base: BaseConfig | None = None
) -> tuple[Config | None, list[Problem]]:
    """The config, or None if it has errors, and its errors and warnings in the order of lines."""
    try:
        document = config_document(source, file, base)
    except InputError as error:
        return None, list(error.problems)
    place = Place(file, line=1)
    config = None
    with suppress(Refused, TooManyErrors):
        config = CONFIG.read(document, place)
        assert isinstance(config, Config)
        _refuse_cycle(config, document, place)
    problems = sorted(
        map(in_own_file, [*place.errors, *place.warnings]),
        key=lambda problem: (problem.file != file, problem.line or 0),
    )
    return (config if isinstance(config, Config) and not place.errors else None), problems


def _refuse_cycle(config: Config, document: Any, place: Place) -> None:
    try:
        _ = config.in_stage_order
    except CycleError as error:
        cycle = error.args[1][::-1]
        chain = " after ".join(map(quote, cycle[:10]))
        here = place.at(document["workflows"][cycle[0]].line_of("after"))
        here.report(f"`after` has a cycle, so nothing in it would start: {chain}.", "Remove one.")


def config_in_force(
    source: str | bytes, file: str = CONFIG_PATH, base: BaseConfig | None = None
) -> str:
    """A valid config's text that needs no base. Raises `InputError`."""
    parse_config(source, file, base)
    if base is not None and base_named(source, file):
        return dump_yaml(config_document(source, file, base))
    return decode_text(source, file) if isinstance(source, bytes) else source


def base_named(source: str | bytes, file: str = CONFIG_PATH) -> tuple[BaseRef, int] | None:
    """What a config extends, and on which line. Raises `InputError`."""
    return _base_named(load_yaml(source, file), file)


def config_document(source: str | bytes, file: str, base: BaseConfig | None) -> object:
    """The YAML, merged with its base. Pass problems with its lines through `in_own_file`."""
    document = load_yaml(source, file)
    if not isinstance(document, YamlMap) or (named := _base_named(document, file)) is None:
        return document
    ref, line = named
    if base is None:
        raise InputError(missing_base(ref, line, file))
    place = Place(base.file, line=1)
    try:
        shared = mapping(load_yaml(base.source, base.file), place)
    except Refused:
        raise InputError(*place.errors) from None
    if "extends" in shared:
        cause = "A base cannot extend another."
        remedy = "Write that one's keys here, or extend it directly."
        raise InputError(Problem(base.file, shared.line_of("extends"), cause, remedy))
    with work_limit(MAX_STEPS, base.file):
        return merge(document, shared, ref, base.file, CONFIG)


def missing_base(ref: BaseRef, line: int, file: str = CONFIG_PATH) -> Problem:
    cause = f"The config extends `{ref}`, which cannot be fetched offline."
    return Problem(file, line, cause, "Give a copy of it with --base-config FILE.")


def _base_named(document: object, file: str) -> tuple[BaseRef, int] | None:
    if not isinstance(document, YamlMap) or "extends" not in document:
        return None
    line = document.line_of("extends")
    place = Place(file, line, "extends")
    try:
        ref = EXTENDS.read(document["extends"], place)
    except Refused:
        raise InputError(*place.errors) from None
    assert isinstance(ref, BaseRef)
    return ref, line


def config_schema() -> dict[str, Any]:
    """A JSON Schema of the config, for editors."""
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Shunter configuration",
        "description": f"The file {CONFIG_PATH} on a repository's default branch.",
        **CONFIG.schema(),
    }
