"""A repository, the people on it, its rules and its Actions variables."""

import re

import msgspec

from shunter.simulator import rulesets
from shunter.simulator.api.request import Reply, Request, found, not_accessible, not_found
from shunter.simulator.api.routing import route
from shunter.simulator.payloads import basics
from shunter.simulator.state import HEADS, Json, Refusal, Variable

# Any other role is a custom one, which is taken to be based on write.
_LEGACY_PERMISSIONS = {"admin": "admin", "triage": "read", "read": "read", "none": "none"}
_RANKS = {"none": 0, "read": 1, "triage": 2, "write": 3, "maintain": 4, "admin": 5}
_ABILITIES = {"pull": 1, "triage": 2, "push": 3, "maintain": 4, "admin": 5}
_VARIABLE_NAME = re.compile(r"(?!GITHUB_)[A-Z_][A-Z0-9_]*")


@route("GET ~", "metadata")
def get_repository(request: Request) -> Json:
    return basics.repository(request.world, request.repo)


@route("GET ~/collaborators/{username}/permission", "metadata")
def get_permission(request: Request) -> Json:
    world, repo, login = request.world, request.repo, request.params["username"]
    if request.token is None or request.token.installation is not repo.installation:
        raise not_accessible()
    account = world.accounts.get(login.lower())
    if account is None or account.type == "Organization":
        raise Refusal(404, f"{login} is not a user")
    role = repo.roles.get(
        login.lower(), "none" if repo.private or account.type == "Bot" else "read"
    )
    if account is repo.owner:
        role = "admin"
    rank = _RANKS.get(role, _RANKS["write"])
    role_name = "" if role == "none" else role
    abilities = {name: rank >= needed for name, needed in _ABILITIES.items()}
    return {
        "permission": _LEGACY_PERMISSIONS.get(role, "write"),
        "role_name": role_name,
        "user": basics.user(world, account) | {"permissions": abilities, "role_name": role_name},
    }


@route("GET /orgs/{org}/teams/{team_slug}/memberships/{username}", "members")
def get_membership(request: Request) -> Json:
    organization = found(request.world.accounts.get(request.params["org"].lower()))
    if found(request.token).installation.account is not organization:
        raise not_found()
    team = found(organization.teams.get(request.params["team_slug"].lower()))
    state = found(team.get(request.params["username"].lower()))
    return {"url": str(request.url), "role": "member", "state": state}


@route("GET ~/rules/branches/{branch*}", "metadata")
def list_rules(request: Request) -> Reply:
    """Rules that the App may bypass are listed too."""
    repo = request.repo
    source = {"ruleset_source_type": "Repository", "ruleset_source": repo.full_name}
    rules = [
        {"type": rule, "ruleset_id": ruleset.id} | source
        for ruleset in rulesets.covering(repo, request.params["branch"])
        for rule in ruleset.rules
    ]
    if repo.required_workflows and request.params["branch"] == repo.default_branch:
        listed = [{"path": each.path, "repository_id": each.id} for each in repo.required_workflows]
        origin = {"ruleset_source_type": "Organization", "ruleset_source": repo.owner.login}
        required = {"type": "workflows", "ruleset_id": 1, "parameters": {"workflows": listed}}
        return request.page([*rules, required | origin], dict)
    return request.page(rules, dict)


@route("GET ~/rulesets/{ruleset_id}", "metadata")
def get_ruleset(request: Request) -> Json:
    repo, wanted = request.repo, request.number("ruleset_id")
    ruleset = found(next((each for each in repo.rulesets if each.id == wanted), None))
    return {
        "id": ruleset.id,
        "name": f"Protect {ruleset.pattern}",
        "target": "branch",
        "source_type": "Repository",
        "source": repo.full_name,
        "enforcement": "active",
        "current_user_can_bypass": "always" if ruleset.app_may_bypass else "never",
        "conditions": {"ref_name": {"include": [HEADS + ruleset.pattern], "exclude": []}},
        "rules": [{"type": rule} for rule in ruleset.rules],
    }


class _NewVariable(msgspec.Struct):
    name: str
    value: str


class _VariableChange(msgspec.Struct):
    name: str | None = None
    value: str | None = None


def _variable(entry: tuple[str, Variable]) -> Json:
    name, variable = entry
    return {
        "name": name,
        "value": variable.value,
        "created_at": basics.stamp(variable.created_at),
        "updated_at": basics.stamp(variable.updated_at),
    }


def _named_variable(request: Request) -> tuple[str, Variable]:
    name = request.params["name"].upper()
    return name, found(request.repo.variables.get(name))


def _check_variable(name: str, value: str) -> None:
    if not _VARIABLE_NAME.fullmatch(name):
        raise Refusal(
            422, "Variable names can only contain alphanumeric characters or underscores."
        )
    if not value:
        raise Refusal(422, "Variable value cannot be empty.")


@route("GET ~/actions/variables", "actions_variables")
def list_variables(request: Request) -> Reply:
    return request.page(sorted(request.repo.variables.items()), _variable, key="variables")


@route("GET ~/actions/variables/{name}", "actions_variables")
def get_variable(request: Request) -> Json:
    return _variable(_named_variable(request))


@route("POST ~/actions/variables", "actions_variables")
def create_variable(request: Request) -> Reply:
    body, now = request.body(_NewVariable), request.world.now()
    name = body.name.upper()
    _check_variable(name, body.value)
    if name in request.repo.variables:
        raise Refusal(409, "Already exists - Variable already exists")
    request.repo.variables[name] = Variable(body.value, now, now)
    return Reply({}, 201)


@route("PATCH ~/actions/variables/{name}", "actions_variables")
def update_variable(request: Request) -> Reply:
    old_name, old = _named_variable(request)
    body = request.body(_VariableChange)
    name = (body.name or old_name).upper()
    value = old.value if body.value is None else body.value
    _check_variable(name, value)
    del request.repo.variables[old_name]
    request.repo.variables[name] = Variable(value, old.created_at, request.world.now())
    return Reply(status=204)


@route("DELETE ~/actions/variables/{name}", "actions_variables")
def delete_variable(request: Request) -> Reply:
    name, _ = _named_variable(request)
    del request.repo.variables[name]
    return Reply(status=204)
