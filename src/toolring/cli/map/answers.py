"""The cells that a job adds to its row."""

import json
from pathlib import Path
from typing import Any

import pydantic
import pydantic_core

from ...errors import ConfigError, ToolringError
from ...evals.typed_output import type_for
from ...result import Result
from ..toolfile import named
from .reading import Number

OWN_COLUMNS = ("answer", "stop", "cost", "note")


def answer_type(schema: str | None) -> Any:
    """`--schema` is a JSON Schema's file, or a type as MODULE:NAME."""
    if schema is None:
        return None
    if ":" in schema and not Path(schema).is_file():
        return named(schema)
    try:
        if not isinstance(given := json.loads(Path(schema).read_bytes()), dict):
            raise ConfigError("it must be an object")
        return type_for(given)
    except OSError as error:
        raise ConfigError(f"Cannot read {schema}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{schema} is not a JSON Schema: {error}.") from None


def fields_of(kind: Any) -> list[str]:
    """They come from the type and not from the answers, so that a model cannot name a column."""
    schema = pydantic.TypeAdapter(kind).json_schema(mode="serialization") if kind else {}
    if "$ref" in schema:
        schema = schema["$defs"][schema["$ref"].rpartition("/")[2]]
    return list(schema.get("properties", ()))


def cells_for(outcome: Result[Any] | ToolringError | str, dollars: float | None, fields: list[str]) -> list[Any]:
    """Those of OWN_COLUMNS, and then the fields. Text stands for a job with no outcome, and is its stop."""
    answer = None
    if isinstance(outcome, Result):
        answer, stop, note = pydantic_core.to_jsonable_python(outcome.output), str(outcome.stop), outcome.reason
    else:
        stop, note = (outcome, "") if isinstance(outcome, str) else ("error", str(outcome))
    cost = None if dollars is None else Number(f"{dollars:.10f}".rstrip("0").rstrip("."))
    return [answer, stop, cost, note, *(answer.get(name) if isinstance(answer, dict) else None for name in fields)]
