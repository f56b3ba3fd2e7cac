"""Schemas and validation through pydantic, for parameters of any type."""

import contextlib
import functools
import operator
import typing
from collections.abc import Iterable, Iterator
from types import GenericAlias, UnionType
from typing import Annotated, Any, NotRequired, get_args, get_origin

import pydantic
import typing_extensions
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import SchemaValidator

from .._util import jsontext
from .._util.jsontext import Json
from ..errors import ConfigError
from ..schema.coercion import Problem, got
from ..schema.standard import tidy
from .signature import Parameter

CONFIG = pydantic.ConfigDict(extra="forbid")
DATA_KEYS = ("default", "expected", "members", "metadata", "serialization")
MESSAGES = {
    "missing": "missing",
    "extra_forbidden": "no such argument",
    "unexpected_keyword_argument": "no such argument",
}


class ArgumentsModel:
    """A function's parameters, as one type."""

    def __init__(self, tool: str, parameters: list[Parameter]) -> None:
        try:
            adapter, self.schema = _build(parameters)
            self._validator = strict_validator(adapter)
        except Exception as error:
            raise _config_error(tool, parameters, error) from None

    def parse(self, arguments: Json) -> dict[str, Any] | list[Problem]:
        try:
            return dict(self._validator.validate_json(jsontext.encode(arguments)))
        except pydantic.ValidationError as error:
            return [_problem(found, arguments) for found in error.errors(include_url=False)]


def _build(parameters: list[Parameter]) -> tuple[pydantic.TypeAdapter[dict[str, Any]], Json]:
    rebuilt_types: dict[Any, Any] = {}
    fields = {parameter.name: _field(parameter, rebuilt_types) for parameter in parameters}
    # A BaseModel would not do, since a parameter may be called `schema`, `_id` or `model_config`.
    adapter = pydantic.TypeAdapter(pydantic.with_config(CONFIG)(_typed_dict("Arguments", fields)))
    return adapter, tidy(adapter.json_schema(schema_generator=_SchemaGenerator))


def strict_validator(adapter: pydantic.TypeAdapter[Any]) -> SchemaValidator:
    """It refuses unknown fields at any depth, so that a misspelt one does not silently get its default."""
    return SchemaValidator(_forbid_extra_fields(adapter.core_schema))


def _forbid_extra_fields(node: Any) -> Any:
    """A copy of a core schema in which each class refuses unknown fields, unless it sets `extra` itself.

    Pydantic's default is to drop them. Its `extra` argument to validation would overrule the classes that allow them.
    """
    if type(node) in (list, tuple):
        return type(node)(map(_forbid_extra_fields, node))
    if type(node) is not dict:
        return node
    is_schema = isinstance(node.get("type"), str)  # Any other dict maps field names or union tags to schemas.
    copied = {key: part if is_schema and key in DATA_KEYS else _forbid_extra_fields(part) for key, part in node.items()}
    if node.get("type") in ("model", "dataclass", "typed-dict"):
        copied["config"] = {"extra_fields_behavior": "forbid", **node.get("config", {})}
        if node.get("extra_behavior") == "ignore":  # A TypedDict spells out the default here, over its config.
            del copied["extra_behavior"]
        if node["type"] != "typed-dict" and not node.get("custom_init"):
            copied["cls"] = _stand_in(node["cls"])
    return copied


def _stand_in(real: Any) -> type:
    """A class whose instances are those of `real`.

    Given `real` itself, pydantic would ignore the changed schema and use the validator that the class already has.
    A subclass would not do, since making one runs the user's `__init_subclass__`.
    """

    class Meta(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, real)

    return Meta(real.__name__, (), {"__new__": lambda _: real.__new__(real)})


def _typed_dict(name: str, fields: dict[str, Any]) -> Any:
    return typing_extensions.TypedDict(name, fields)  # type: ignore[operator]


def _field(parameter: Parameter, rebuilt_types: dict[Any, Any]) -> Any:
    hint: Any = _for_pydantic(parameter.hint, rebuilt_types)
    if parameter.has_field:
        return Annotated[hint, parameter.default]
    return NotRequired[hint] if parameter.has_default else hint


def _for_pydantic(hint: Any, rebuilt_types: dict[Any, Any]) -> Any:
    """The hint with text in `Annotated` as a description, and with TypedDicts that pydantic takes on Python 3.11."""
    origin, members = get_origin(hint), get_args(hint)
    if origin is Annotated:
        notes = [pydantic.Field(description=text) if (text := _text(note)) else note for note in members[1:]]
        return Annotated[(_for_pydantic(members[0], rebuilt_types), *notes)]
    if typing.is_typeddict(hint):
        if hint not in rebuilt_types:
            rebuilt_types[hint] = rebuilt = _typed_dict(
                hint.__name__, {}
            )  # It may refer to itself, so its fields come later.
            declared = typing.get_type_hints(hint, localns={hint.__name__: hint}, include_extras=True)
            rebuilt.__annotations__ = {key: _for_pydantic(member, rebuilt_types) for key, member in declared.items()}
            for name in ("__doc__", "__required_keys__", "__optional_keys__", "__pydantic_config__"):
                if hasattr(hint, name):
                    setattr(rebuilt, name, getattr(hint, name))
        return rebuilt_types[hint]
    changed = tuple(_for_pydantic(member, rebuilt_types) for member in members)
    if origin is Iterable:  # pydantic would check its items only while the tool runs.
        return GenericAlias(list, changed or (Any,))
    if changed == members:
        return hint
    if origin is UnionType:
        return functools.reduce(operator.or_, changed)
    return origin[changed if len(changed) > 1 else changed[0]]


def _text(note: Any) -> str | None:
    return note if isinstance(note, str) else getattr(note, "documentation", None)


class _SchemaGenerator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def dataclass_schema(self, schema: Any) -> Json:
        return _described(super().dataclass_schema(schema), schema["cls"])

    def model_schema(self, schema: Any) -> Json:
        return _described(super().model_schema(schema), schema["cls"])


def _described(schema: Json, owner: type) -> Json:
    """The schema with each field's `Annotated` text as its description."""
    with contextlib.suppress(NameError):
        for name, hint in typing.get_type_hints(owner, include_extras=True).items():
            for text in filter(None, map(_text, getattr(hint, "__metadata__", ()))):
                schema.get("properties", {}).get(name, {}).setdefault("description", text)
    return schema


def _config_error(tool: str, parameters: list[Parameter], error: Exception) -> ConfigError:
    for parameter in parameters:
        try:
            _build([parameter])
        except (pydantic.PydanticSchemaGenerationError, pydantic.PydanticInvalidForJsonSchema):
            kind = parameter.hint.__name__ if isinstance(parameter.hint, type) else parameter.hint
            return ConfigError(
                f"{tool} cannot be a tool: {parameter.name} ({kind}) has no JSON form. "
                "Give it a JSON-like type, or fix its value with functools.partial."
            )
        except Exception as own:
            return ConfigError(f"{tool} cannot be a tool: the type of {parameter.name} is unusable. {_reason(own)}")
    return ConfigError(f"{tool} cannot be a tool: {_reason(error)}")


def _reason(error: Exception) -> str:
    return jsontext.shorten(str(error).partition("\n")[0], 300)


def _problem(found: Any, arguments: Json) -> Problem:
    path = list(_data_path(found["loc"], arguments))
    if found["type"] == "missing":
        path = [*_data_path(found["loc"][:-1], arguments), found["loc"][-1]]
    sent = got(found["input"]) if isinstance(found["input"], str | int | float | None) else ""
    return Problem(path, MESSAGES.get(found["type"]) or found["msg"] + sent)


def _data_path(location: tuple[str | int, ...], value: Any) -> Iterator[str | int]:
    """The location without the branches of unions, which the model knows nothing of."""
    for key in location:
        if key in value if isinstance(value, dict) else isinstance(value, list) and key in range(len(value)):
            value = value[key]
            yield key
