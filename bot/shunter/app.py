"""The `App`: the handlers, steps, commands and runner rules that a server runs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from types import MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

from gidgethub import routing

from shunter import routers
from shunter.commands import Command, CommandHandler
from shunter.commands.table import WHO
from shunter.events import Event, Wake
from shunter.joblogs import Kind, LogRule, check_rules

if TYPE_CHECKING:
    from shunter.ci.pipeline import Step
    from shunter.config import Role
    from shunter.context import Context
from shunter.runners import Rule

ENTRY_POINT_GROUP = "shunter.handlers"
_PHASES = ("observe", "decide", "stop", "start", "report")

E = TypeVar("E", bound=Event)
Callback = Callable[[E, "Context"], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Handler:
    """`name` is stable across restarts, so that a retry can skip the handlers that finished."""

    name: str
    event: str
    actions: frozenset[str]
    call: Callback[Any]
    mounted: bool = False  # it comes from a gidgethub Router
    polled: bool = True  # it also hears of what polling finds


class App:
    """Handlers run at least once for each event, in the order in which they were registered."""

    def __init__(self) -> None:
        self._handlers: list[Handler] = []
        self._positions: dict[str, list[int]] = {}  # of each event's handlers
        self._routers: list[tuple[int, routing.Router]] = []  # after this many handlers
        self._commands: dict[str, Command] = {}
        self._rules: list[Rule] = []
        self._log_rules: list[LogRule] = []
        self._phases: dict[str, list[Step]] = {phase: [] for phase in _PHASES}
        self._loaded: set[str] = set()

    @classmethod
    def with_installed_handlers(cls) -> Self:
        """An App with the built-in handlers, and those of other installed packages."""
        app = cls()
        for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
            app.load(entry.module)
        return app

    @staticmethod
    @cache
    def _built_in() -> App:
        app = App()
        for entry in entry_points(group=ENTRY_POINT_GROUP, name="builtin"):
            app.load(entry.module)
        return app

    def load(self, module: str | ModuleType) -> None:
        """Add a module's handlers: it has either `app = App()` or `def register(app)`."""
        if isinstance(module, str):
            module = import_module(module)
        if module.__name__ in self._loaded:
            return
        if isinstance(other := getattr(module, "app", None), App):
            self.include(other)
        elif callable(register := getattr(module, "register", None)):
            register(self)
        else:
            raise ImportError(
                f"{module.__name__} has no handlers. "
                "Give it `app = shunter.App()` or a function `register(app)`."
            )
        self._loaded.add(module.__name__)

    def include(self, other: App) -> None:
        """Add everything that is registered on another App."""
        self._routers += [(len(self._handlers) + at, router) for at, router in other._routers]
        for handler in other._handlers:
            self._add(handler)
        for command in other._commands.values():
            self._add_command(command)
        self._rules += other._rules
        for rule in other._log_rules:
            self.log_rule(rule.pattern, kind=rule.kind)
        self.steps(**other._phases)

    @overload
    def on(
        self, event: type[E], *actions: str, polled: bool = True, stored_as: str = ""
    ) -> Callable[[Callback[E]], Callback[E]]: ...
    @overload
    def on(
        self, event: str, *actions: str, polled: bool = True, stored_as: str = ""
    ) -> Callable[[Callback[Any]], Callback[Any]]: ...
    def on(
        self, event: type[Event] | str, *actions: str, polled: bool = True, stored_as: str = ""
    ) -> Callable[[Callback[Any]], Callback[Any]]:
        """Register `async def handler(event, ctx)` for an event class or any webhook's name.

        With `polled=False` it gets only real webhooks. Pending retries know a handler by its
        module and name: after moving one, give the old ones as `stored_as`.
        """
        name = event if isinstance(event, str) else event.name
        if not name:
            raise ValueError("Name a webhook, such as 'star', or a subclass of Event.")

        def register(callback: Callback[Any]) -> Callback[Any]:
            stored = stored_as or routers.name_of(callback)
            self._add(Handler(stored, name, frozenset(actions), callback, polled=polled))
            return callback

        return register

    def steps(
        self,
        *,
        observe: Sequence[Step] = (),
        decide: Sequence[Step] = (),
        stop: Sequence[Step] = (),
        start: Sequence[Step] = (),
        report: Sequence[Step] = (),
    ) -> None:
        """Add `async def step(ci: Pass)` to the phases of each pass, after the built-in steps."""
        for phase, steps in zip(_PHASES, (observe, decide, stop, start, report), strict=True):
            self._phases[phase] += steps

    def command(
        self, name: str, *, usage: str = "", role: Role = "write", help: str = ""
    ) -> Callable[[CommandHandler], CommandHandler]:
        """Register `async def handler(call, ctx)` as `/ci NAME`. Its docstring is the help."""
        if role not in WHO:
            raise ValueError(f"{role!r} is not a role. Choose from {', '.join(WHO)}.")

        def register(callback: CommandHandler) -> CommandHandler:
            text = help or (callback.__doc__ or "").strip().partition("\n")[0]
            self._add_command(Command(name.lower(), usage, role, text, callback))
            return callback

        return register

    def runner_rule(self, rule: Rule) -> Rule:
        """Register `def rule(request, experiment)` with the runner determinator."""
        self._rules.append(rule)
        return rule

    def log_rule(self, pattern: str, *, kind: Kind = "unknown") -> None:
        """Add a rule for the logs of failed jobs, after those of a config's `failures.rules`."""
        rules = [*self._log_rules, LogRule(pattern, kind)]
        check_rules(rules)
        self._log_rules = rules

    def mount_router(self, router: routing.Router) -> None:
        """Run a gidgethub Router's callbacks, as `callback(event, gh)`."""
        self._routers.append((len(self._handlers), router))

    def handlers_for(
        self, event: str, action: str | None, parsed: Event | None = None
    ) -> Sequence[Handler]:
        """`parsed` is for mounted routers, whose routes can match any key of the payload."""
        found = [
            (position, handler)
            for position in self._positions.get(event, ())
            if not (handler := self._handlers[position]).actions or action in handler.actions
        ]
        for position, router in self._routers:
            for name, call in routers.calls_for(router, event, action, parsed).items():
                while any(known.name == name for _, known in found):
                    name += "'"
                found.append((position, Handler(name, event, frozenset(), call, mounted=True)))
        found.sort(key=lambda each: (each[0], not each[1].mounted))
        return [handler for _, handler in found]

    @property
    def events(self) -> frozenset[str]:
        """The names of the events that have a handler."""
        routed = (routers.routed_events(router) for _, router in self._routers)
        return frozenset(handler.event for handler in self._handlers).union(*routed)

    @property
    def commands(self) -> Mapping[str, Command]:
        return MappingProxyType(self._commands)

    @property
    def runner_rules(self) -> Sequence[Rule]:
        return tuple(self._rules)

    @property
    def log_rules(self) -> Sequence[LogRule]:
        return tuple(self._log_rules)

    @property
    def phases(self) -> Mapping[str, Sequence[Step]]:
        """The steps of a pass, by phase. The built-in ones are always there, and come first."""
        built_in = self._built_in()._phases
        return {name: [*dict.fromkeys(built_in[name] + own)] for name, own in self._phases.items()}

    @classmethod
    def built_in_timer(cls, kind: str, name: str) -> Handler:
        """One of the built-in `Wake` handlers, by the kind of its lane and its function's name."""
        handlers = cls._built_in().handlers_for(Wake.name, kind)
        return next(each for each in handlers if each.name.endswith(f".{name}"))

    def _add(self, handler: Handler) -> None:
        name, call = handler.name, handler.call
        # Two closures of one factory share a name, yet each must get its turn.
        while any(known.name == name and known.call is not call for known in self._handlers):
            name += "'"
        self._positions.setdefault(handler.event, []).append(len(self._handlers))
        self._handlers.append(replace(handler, name=name))

    def _add_command(self, command: Command) -> None:
        if command.name in self._commands:
            raise ValueError(f"`/ci {command.name}` is already registered. Choose another name.")
        self._commands[command.name] = command
