"""Schemas and checks for the simple types that most tools use. They avoid pydantic, which is slow to import."""

from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from .._util.jsontext import Json

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def schema_of(hint: Any) -> Json | None:
    """The schema that pydantic would give, or None for a type that is not simple."""
    origin, members = get_origin(hint), get_args(hint)
    if hint is Any:
        return {}
    if type(hint) is type and hint in SCALARS:
        return {"type": SCALARS[hint]}
    if origin is Literal and len(members) > 1 and all(type(member) is str for member in members):
        return {"enum": list(members), "type": "string"}
    if origin is list and members and (items := schema_of(members[0])):
        return {"type": "array", "items": items}
    if origin in (Union, UnionType) and all(branches := [schema_of(member) for member in members]):
        return {"anyOf": sorted(branches, key=lambda branch: branch == {"type": "null"})}
    return None


def is_exactly(value: Any, hint: Any) -> bool:
    """Whether a JSON value is of a simple type, with no conversion needed."""
    origin, members = get_origin(hint), get_args(hint)
    if origin is Literal:
        return value in members
    if origin is list:
        return type(value) is list and all(is_exactly(item, members[0]) for item in value)
    if origin:
        return any(is_exactly(value, member) for member in members)
    return hint is Any or type(value) is hint
