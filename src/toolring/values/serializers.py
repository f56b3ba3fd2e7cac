"""Let pydantic write the values that have instructions for it: serializers, aliases, hidden and computed fields.

Pydantic mishandles a few things that such a value may contain, such as images and cycles. Those are wrapped first, so
that it passes them to our own converter.
"""

import contextlib
import copy
import dataclasses
import functools
import inspect
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import NoneType
from typing import Any, get_type_hints

from ..messages import Attachment


@functools.lru_cache(maxsize=256)
def serializer_of(kind: Any) -> Any:
    """Pydantic's serializer for a model, or for a dataclass that has instructions for pydantic. Otherwise None."""
    if not hasattr(kind, "__pydantic_serializer__") and not _is_annotated_dataclass(kind):
        return None
    import pydantic

    own: Any = getattr(kind, "model_config", None) or getattr(kind, "__pydantic_config__", {})
    config = own | {"arbitrary_types_allowed": True, "ser_json_inf_nan": "constants"}
    adapter = pydantic.TypeAdapter(kind | None, config=config)  # It takes no config for the class by itself.
    return adapter.serializer if adapter.pydantic_complete or not dataclasses.is_dataclass(kind) else None


def _is_annotated_dataclass(kind: type) -> bool:
    if not dataclasses.is_dataclass(kind):
        return False
    members = [
        *(member for base in inspect.getmro(kind) for member in vars(base).values()),
        *(field.default for field in dataclasses.fields(kind)),
    ]
    hints = [field.type for field in dataclasses.fields(kind)]
    with contextlib.suppress(NameError, TypeError):
        hints += get_type_hints(kind, include_extras=True).values()
    return (
        hasattr(kind, "__pydantic_config__")
        or any(type(member).__module__.startswith("pydantic.") for member in members)
        or any("Annotated[" in str(hint) for hint in hints)
    )


def serialized(
    value: Any, serializer: Any, convert: Callable[[Any], Any], note: Callable[[str, Exception], str]
) -> Any:
    """The value as pydantic writes it. `convert` writes what pydantic cannot, and `note` a field that fails."""
    dump = functools.partial(
        serializer.to_python,
        mode="json",
        by_alias=getattr(value, "model_config", {}).get("serialize_by_alias", True),
        warnings=False,
        fallback=lambda unknown: convert(unknown.wrapped if type(unknown) is _Opaque else unknown),
    )
    with contextlib.suppress(Exception):
        return dump(_wrap_inside(value, _is_mishandled))
    # Binary data is wrapped only after a failure, since the type may have its own way to write it.
    prepared = _wrap_inside(value, lambda inner: _is_mishandled(inner) or _is_binary(inner))
    computed = list(getattr(type(value), "model_computed_fields", ()))
    try:
        return dump(prepared)
    except Exception:
        if not fields_of(value):
            raise
    fields: dict[str, Any] = {}
    for name in (*fields_of(value), *computed):
        try:
            fields |= dump(prepared, include={name})
        except Exception as error:
            fields[name] = note(name, error)
            with contextlib.suppress(Exception):
                # What a computed field returns could not be wrapped beforehand.
                if name in computed and _wrap_inside(made := getattr(value, name), _is_mishandled) is not made:
                    fields[name] = convert(made)
    return fields


def cycle_note(value: object) -> str:
    return f"(a cycle: the {type(value).__name__} that holds this)"


class _Opaque:
    """Wraps a value that pydantic would mishandle. Pydantic does not know this type, and so calls our fallback.

    Attributes pass through, for the computed fields and serializers that read them.
    """

    __slots__ = ("wrapped",)

    def __init__(self, wrapped: Any) -> None:
        self.wrapped = wrapped

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def __bool__(self) -> bool:
        return bool(self.wrapped)

    def __len__(self) -> int:
        return len(self.wrapped)


def _is_mishandled(value: Any) -> bool:
    """Pydantic would write an image as bytes, read a generator for ever, and merge the keys 1 and "1"."""
    if isinstance(value, dict):
        return len(set(map(str, value))) < len(value)
    return isinstance(value, Attachment | Iterator)


def _is_binary(value: Any) -> bool:
    return isinstance(value, bytes | bytearray) and value.decode(errors="replace").encode() != value


def _wrap_inside(value: Any, select: Callable[[Any], bool], enclosing: tuple[int, ...] = ()) -> Any:
    """The value, or a copy of it in which cycles and the values that `select` picks are wrapped."""
    if type(value) in (str, int, float, bool, NoneType):
        return value
    if select(value):
        return _Opaque(value)
    if id(value) in enclosing:
        return _Opaque(cycle_note(value))
    is_sequence = isinstance(value, list | tuple | set | frozenset | deque)
    members: Iterable[tuple[Any, Any]] = (
        enumerate(value) if is_sequence else (value if isinstance(value, dict) else fields_of(value)).items()
    )
    inner = (*enclosing, id(value))
    changed = {key: new for key, old in members if (new := _wrap_inside(old, select, inner)) is not old}
    if not changed:
        return value
    if is_sequence:
        items = [changed.get(n, item) for n, item in enumerate(value)]
        return getattr(type(value), "_make", type(value))(items)
    if isinstance(value, dict):
        return {**value, **changed}
    if hasattr(value, "model_copy"):
        return value.model_copy(update=changed)
    copied = copy.copy(value)
    for name, member in changed.items():
        object.__setattr__(copied, name, member)  # It may be frozen.
    return copied


def fields_of(value: Any) -> dict[str, Any]:
    """The stored fields of a dataclass or a pydantic model. Any other value has none."""
    if dataclasses.is_dataclass(type(value)):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if hasattr(value, f.name)}
    if hasattr(type(value), "__pydantic_fields__"):
        return {**vars(value), **(value.model_extra or {})}
    return {}
