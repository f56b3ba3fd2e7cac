"""Check a call's arguments against a signature or a raw schema."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from .._util import jsontext
from .._util.jsontext import Json
from ..errors import ToolError
from ..schema.coercion import Coercion, Path, Problem
from ..schema.edits import canonical
from ..schema.standard import standard, stated_default
from ..schema.summary import usage
from ..schema.walk import alternatives
from . import simple_types
from .context import Context
from .hints import is_context
from .signature import OMITTED, Signature, context_parameters, defaults_of

if TYPE_CHECKING:
    from .pydantic_types import ArgumentsModel

MAX_PROBLEMS = 8


@dataclass(frozen=True, slots=True)
class Checked:
    """A call's arguments after validation."""

    arguments: Json  # These are coerced, and are still JSON.
    values: dict[str, Any]  # The function is given these Python values.
    meaning: Json  # This is equal for calls that differ only in spelling, or in arguments that repeat a default.


@dataclass(frozen=True, slots=True)
class Names:
    """The names under which the function gets its arguments. With an alias, the schema has another."""

    declared: frozenset[str]
    takes_more: bool  # The tool also accepts names that it does not declare.
    defaults: dict[str, Any]  # These apply to the arguments that the checked values lack.


class Checker(Protocol):
    """Validates a tool's arguments, and turns them into the positional and keyword arguments of its function."""

    schema: Json
    names: Names

    def check(self, arguments: Json) -> Checked | list[Problem]: ...

    def bind(self, values: dict[str, Any], ctx: Context) -> tuple[list[Any], dict[str, Any]]: ...


def validate(tool: str, checker: Checker, arguments: Json) -> Checked:
    """The arguments as the function takes them, or a ToolError that says how to correct them."""
    outcome = checker.check(arguments)
    if isinstance(outcome, Checked):
        return outcome
    lines = list(dict.fromkeys(f"{_path_text(problem.path)}: {problem.message}" for problem in outcome))
    more = f"; and {len(lines) - MAX_PROBLEMS} more" if len(lines) > MAX_PROBLEMS else ""
    raise ToolError(f"{tool} was not run. {'; '.join(lines[:MAX_PROBLEMS])}{more}. {usage(checker.schema)}")


def _path_text(path: Path) -> str:
    text = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")
    return jsontext.shorten(text, 100) or "arguments"


class FunctionChecker:
    """Checks arguments against a function's annotations."""

    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self._contexts = [p.name for p in signature.parameters if is_context(p.hint)]
        self._parameters = {p.name: p for p in signature.parameters if p.name not in self._contexts}
        optional = {name: p.default for name, p in self._parameters.items() if p.has_default}
        self._defaults = {name: default for name, default in optional.items() if default is not OMITTED}
        properties = {
            name: None if p.has_field else simple_types.schema_of(p.hint) for name, p in self._parameters.items()
        }
        self._is_simple = None not in properties.values()
        if self._is_simple:
            self.schema: Json = {"type": "object", "properties": properties}
            if required := [name for name in self._parameters if name not in optional]:
                self.schema["required"] = required
        else:
            self.schema = self._model.schema
        self._complete_schema()
        self.names = Names(frozenset(self._parameters), signature.takes_more, {})

    @cached_property
    def _model(self) -> "ArgumentsModel":
        from .pydantic_types import ArgumentsModel

        return ArgumentsModel(self._signature.name, list(self._parameters.values()))

    def _complete_schema(self) -> None:
        if self._signature.takes_more:
            self.schema["additionalProperties"] = True
        for name, part in self.schema["properties"].items():
            if parameter := self._parameters.get(name):
                if parameter.has_default:
                    part |= stated_default(parameter.default)
                if parameter.description and parameter.description not in part.get("description", ""):
                    part["description"] = f"{parameter.description} {part.get('description', '')}".strip()

    def check(self, arguments: Json) -> Checked | list[Problem]:
        if arguments.keys() <= self._parameters.keys() and self._is_exact(arguments):  # Most calls need no coercion.
            return Checked(_copy(arguments), self._defaults | _copy(arguments), self._meaning(arguments))
        coercion = Coercion(arguments, self.schema)
        properties = self.schema["properties"]
        given = _copy(coercion.arguments)
        more = {name: given.pop(name) for name in arguments if name not in properties}
        taken = {*self._signature.fixed, *self._contexts, *self._parameters}
        unknown = [name for name in more if name in taken or not self._signature.takes_more]
        problems = [*(Problem([name], "no such argument") for name in unknown), *coercion.problems]
        parsed = given if self._is_exact(given) else self._model.parse(given)
        if isinstance(parsed, list):
            reported = {tuple(problem.path) for problem in problems}
            return problems + [problem for problem in parsed if tuple(problem.path) not in reported]
        if problems:
            return problems
        return Checked(coercion.arguments, self._defaults | parsed | more, self._meaning(coercion.arguments))

    def _is_exact(self, given: Json) -> bool:
        return self._is_simple and all(
            simple_types.is_exactly(given[name], p.hint) if name in given else p.has_default
            for name, p in self._parameters.items()
        )

    def _meaning(self, arguments: Json) -> Json:
        def is_default(name: str, value: Any) -> bool:
            if value is None:
                return name in self._parameters and self._parameters[name].default is None
            return bool(value == self.schema["properties"].get(name, {}).get("default"))

        return {name: canonical(value) for name, value in arguments.items() if not is_default(name, value)}

    def bind(self, values: dict[str, Any], ctx: Context) -> tuple[list[Any], dict[str, Any]]:
        keywords = values | dict.fromkeys(self._contexts, ctx)
        return [keywords.pop(p.name) for p in self._signature.parameters if p.positional], keywords


def _copy(arguments: Json) -> Json:
    """The function may change what it is given, and the journal must not change with it."""
    return {name: copy.deepcopy(v) if isinstance(v, dict | list) else v for name, v in arguments.items()}


class SchemaChecker:
    """Checks arguments against raw JSON Schema. Valid ones reach the function unchanged."""

    def __init__(self, tool: str, schema: Json, function: Callable[..., Any]) -> None:
        self.schema = standard(tool, schema)
        self._contexts = context_parameters(function)
        parts = alternatives(self.schema, [self.schema])
        properties = {name: inner for part in parts for name, inner in part.get("properties", {}).items()}
        declared = frozenset(properties).union(*(part.get("required", ()) for part in parts))
        is_open = any(
            part.get("additionalProperties", False) is not False or "patternProperties" in part for part in parts
        )
        stated = {name: p["default"] for name, p in properties.items() if isinstance(p, dict) and "default" in p}
        own = {name: default for name, default in defaults_of(function).items() if name in declared}
        self.names = Names(declared, is_open or not declared, stated | own)

    @cached_property
    def _validator(self) -> Any:
        import jsonschema
        import referencing

        # The registry is empty, so that a $ref never makes a request.
        return jsonschema.Draft202012Validator(self.schema, registry=referencing.Registry())

    def check(self, arguments: Json) -> Checked | list[Problem]:
        if not self._validator.is_valid(arguments):
            arguments = Coercion(arguments, self.schema).arguments
            if errors := list(self._validator.iter_errors(arguments)):
                errors += [inner for error in errors for inner in error.context or () if _names_a_field(inner)]
                return [Problem(list(error.absolute_path), _shortened(error.message)) for error in errors]
        return Checked(_copy(arguments), _copy(arguments), arguments)

    def bind(self, values: dict[str, Any], ctx: Context) -> tuple[list[Any], dict[str, Any]]:
        return [], values | dict.fromkeys(self._contexts, ctx)


def _names_a_field(error: Any) -> bool:
    """Whether the error of one branch of a union says more than that the value is of another branch."""
    return bool(error.relative_path) or error.validator in ("additionalProperties", "unevaluatedProperties")


def _shortened(message: str) -> str:
    """Cut the middle out of a long message, since jsonschema quotes the value first and gives the reason last."""
    return message if len(message) <= 300 else f"{message[:100]}…{message[-200:]}"
