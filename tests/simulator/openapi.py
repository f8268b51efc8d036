"""Holds requests and replies to GitHub's REST description."""

import json
from functools import cache
from pathlib import Path

from jsonschema.exceptions import best_match
from openapi_schema_validator import OAS30Validator

DESCRIPTION = Path(__file__).resolve().parents[3] / "shared/corpus/openapi/api.github.com.json"
# Lists that GitHub pages although the description names no such parameter.
_PAGING = {"page", "per_page"}
# Real endpoints that were cut from this copy of the description.
UNDESCRIBED = {"/graphql", "/repos/{owner}/{repo}/rulesets/{ruleset_id}"}
# Strings up to this length may be members of an enum, or have a limit near their length.
_SHORT = 24


@cache
def _description():
    description = json.loads(DESCRIPTION.read_bytes())
    # The description leaves out this conclusion, which only GitHub sets.
    check_run = description["components"]["schemas"]["check-run"]
    check_run["properties"]["conclusion"]["enum"].append("stale")
    return description


def _resolved(node):
    while "$ref" in node:
        pointer, node = node["$ref"], _description()
        for part in pointer.removeprefix("#/").split("/"):
            node = node[part]
    return node


def _inlined(node):
    """References are followed once here, since following them while validating is slow."""
    if isinstance(node, list):
        return [_inlined(item) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("$ref"), str):
        return _component(node["$ref"])
    schema = {key: _inlined(value) for key, value in node.items() if key != "discriminator"}
    if schema.get("nullable") is True and schema.keys() & {"allOf", "oneOf", "anyOf", "enum"}:
        # GitHub means "or null" by this, which OpenAPI 3.0.3 does not quite say.
        return {"anyOf": [{"enum": [None], "nullable": True}, schema], "nullable": True}
    return schema


@cache
def _component(pointer):
    return _inlined(_resolved({"$ref": pointer}))


def _operation(method, endpoint):
    return _description()["paths"].get(endpoint, {}).get(method.lower())


@cache
def _validator(method, endpoint, status):
    """For a reply with that status, or for the request if it is None."""
    operation = _operation(method, endpoint)
    part = operation["responses"].get(str(status)) if status else operation.get("requestBody")
    content = _resolved(part or {}).get("content", {}).get("application/json")
    return OAS30Validator(_inlined(content["schema"])) if content else None


def _shape(value):
    """Equal for values that differ only in ids, times, URLs and the length of lists."""
    if isinstance(value, dict):
        return tuple((key, _shape(item)) for key, item in value.items())
    if isinstance(value, list):
        return frozenset(map(_shape, value))
    if isinstance(value, str):
        is_word = len(value) <= _SHORT and value.replace("_", "").isalpha()
        return value if is_word else str
    return type(value)


_valid = set()


def _check(method, endpoint, status, value, key):
    validator = _validator(method, endpoint, status)
    key = (method, endpoint, status, key)
    if validator is None or key in _valid:
        return
    if error := best_match(validator.iter_errors(value)):
        yield f"{error.json_path}: {error.message[:300]}"
    else:
        _valid.add(key)


def _query_faults(operation, query):
    parameters = {
        parameter["name"]: parameter
        for parameter in map(_resolved, operation.get("parameters", ()))
        if parameter["in"] == "query"
    }
    for name, value in query.items():
        if name not in parameters:
            if name not in _PAGING:
                yield f"unknown parameter {name}"
            continue
        schema = _resolved(parameters[name]["schema"])
        if value not in schema.get("enum", [value]):
            yield f"{name} may not be {value}"
        if schema.get("type") == "integer" and not value.isdigit():
            yield f"{name} must be an integer"


def request_faults(call):
    operation = _operation(call.method, call.endpoint)
    if operation is None:
        return [] if call.endpoint in UNDESCRIBED else ["there is no such endpoint"]
    faults = list(_query_faults(operation, call.query))
    if call.body is not None or operation.get("requestBody", {}).get("required"):
        faults += _check(call.method, call.endpoint, None, call.body, repr(call.body))
    return faults


def reply_faults(call, reply):
    """Raw replies, injected faults and statuses that the description omits are let through."""
    if call.injected or not isinstance(reply, dict | list):
        return []
    if _operation(call.method, call.endpoint) is None:
        return []
    if call.api_version == "2026-03-10" and call.endpoint.endswith(("/pulls", "/{pull_number}")):
        # The description is of the older version.
        gone = {"assignee": None, "merge_commit_sha": None}
        reply = [gone | each for each in reply] if isinstance(reply, list) else gone | reply
    return list(_check(call.method, call.endpoint, call.status, reply, _shape(reply)))


class Conformance:
    """Collects what is invalid in a simulator's traffic. Does nothing without the description."""

    def __init__(self, github, *, requests=True):
        self.faults = []
        self._requests = requests
        if DESCRIPTION.is_file():
            github.observe_calls(self._observe)

    def _observe(self, call, reply):
        if self._requests:
            self.faults += [f"request {call}: {fault}" for fault in request_faults(call)]
        self.faults += [f"reply to {call}: {fault}" for fault in reply_faults(call, reply)]

    def verify(self):
        assert not self.faults, "\n".join(dict.fromkeys(self.faults))
