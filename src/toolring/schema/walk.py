"""Find, visit and replace the subschemas of a JSON Schema. Malformed parts are skipped, and never raise."""

import itertools
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

from .._util.jsontext import Json

COMBINATORS = ("anyOf", "oneOf", "allOf")
# These keywords hold one subschema, a list of them, or a map from names to them. Older drafts allow a list in `items`.
SCHEMA_KEYWORDS = ("items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else")
LIST_KEYWORDS = (*COMBINATORS, "prefixItems", "items")
MAP_KEYWORDS = ("properties", "patternProperties", "$defs", "definitions")
# This limit keeps the work linear when many parameters refer to one long chain of references.
MAX_VARIANTS = 500

Node = TypeVar("Node")


def map_subschemas(schema: Json, change: Callable[[Any], Any]) -> Json:
    """A copy with `change` applied to each direct subschema. Data such as `default` and `enum` is left alone."""
    copied = dict(schema)
    for key, value in schema.items():
        if key in LIST_KEYWORDS and isinstance(value, list):
            copied[key] = [change(item) for item in value]
        elif key in SCHEMA_KEYWORDS:
            copied[key] = change(value)
        elif key in MAP_KEYWORDS and isinstance(value, dict):
            copied[key] = {name: change(item) for name, item in value.items()}
    return copied


def rewrite(schema: Any, change: Callable[[Json], Json]) -> Any:
    """A copy with `change` applied to the schema and to its subschemas at every depth, innermost first."""
    if not isinstance(schema, dict):
        return schema
    return change(map_subschemas(schema, lambda subschema: rewrite(subschema, change)))


def resolve_ref(root: Json, reference: object) -> Json | None:
    """The subschema of `root` that a `$ref` points to, or None if it points to none. Nothing is ever fetched."""
    document, _, pointer = str(reference).partition("#")
    anchor, *steps = pointer.split("/")
    node: Any = root if reference and document in ("", root.get("$id")) and not anchor else None
    for step in steps:
        children = {str(at): item for at, item in enumerate(node)} if isinstance(node, list) else node
        node = children.get(unquote(step).replace("~1", "/").replace("~0", "~")) if isinstance(children, dict) else None
    return node if isinstance(node, dict) else None


def branches(root: Json, schema: Json) -> list[Any]:
    """The subschemas that describe the same value as `schema`: its combinators' members and its `$ref`'s target."""
    found = [branch for key in COMBINATORS if isinstance(schema.get(key), list) for branch in schema[key]]
    return [*found, resolve_ref(root, schema["$ref"])] if "$ref" in schema else found


def allowed_values(schema: Json) -> list[Any]:
    """The values that `const` or `enum` lists. The list is empty if the schema has neither."""
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def alternatives(root: Json, schemas: Iterable[Any]) -> list[Json]:
    """The alternatives that these schemas allow, with references followed and unions opened."""
    reached = _breadth_first(_objects(schemas), lambda schema: _objects(branches(root, schema)))
    return [schema for schema in reached if "type" in schema or not branches(root, schema)]


def variants(root: Json, schema: Any) -> list[Json]:
    """A parameter's schema, followed by its branches and the schemas of its array items."""
    reached = _breadth_first(_objects([schema]), lambda part: _objects([*branches(root, part), part.get("items")]))
    return list(itertools.islice(reached, MAX_VARIANTS))


class Location(NamedTuple):
    """A subschema, and the place in the data that it describes."""

    path: str  # A path looks like ".stops[].city", and is empty for the root.
    depth: int  # This counts the objects that enclose the value.
    schema: Json
    outer: Json  # This is the schema of which `schema` is a branch, or else `schema` itself.


def locations(root: Any, max_depth: int) -> Iterator[Location]:
    """Each subschema that describes some of the data, outermost first.

    A subschema that several references share is visited once for each depth, and once in all past `max_depth`.
    """

    def inside(location: Location) -> Iterator[Location]:
        path, depth, schema, outer = location
        for branch in _objects(branches(root, schema)):
            yield Location(path, depth, branch, outer)
        if isinstance(properties := schema.get("properties"), dict):
            for name, member in properties.items():
                if isinstance(member, dict):
                    yield Location(f"{path}.{name}", depth + 1, member, member)
        for item in _objects([schema.get("items"), schema.get("additionalProperties")]):
            yield Location(f"{path}[]", depth, item, item)

    start = [Location("", 0, root, root)] if isinstance(root, dict) else []
    return _breadth_first(start, inside, lambda at: (id(at.schema), min(at.depth, max_depth + 1)))


def _breadth_first(
    start: Iterable[Node], children: Callable[[Node], Iterable[Node]], identity: Callable[[Node], Hashable] = id
) -> Iterator[Node]:
    """Visit each node once, so that circular references come to an end."""
    queue, seen = deque(start), set()
    while queue:
        node = queue.popleft()
        if (key := identity(node)) not in seen:
            seen.add(key)
            yield node
            queue.extend(children(node))


def _objects(schemas: Iterable[Any]) -> list[Json]:
    """Leave out the schemas `true` and `false`, and whatever is no schema at all."""
    return [schema for schema in schemas if isinstance(schema, dict)]
