"""`output=`: a final answer of a given type. It is asked for in words and checked here, so it works on any model."""

import json
import re
from typing import Any

import pydantic

from .._util import jsontext
from ..errors import ConfigError, ToolError
from ..schema.standard import tidy
from ..tools.pydantic_types import strict_validator
from ..values import describe_error

MOST_PROBLEMS = 8
FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL | re.IGNORECASE)


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in members:
        if name in found:
            raise ToolError(f"The answer gives {jsontext.shorten(name, 64)!r} twice. Send it with each key once.")
        found[name] = value
    return found


class Output:
    def __init__(self, kind: Any) -> None:
        try:
            adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(kind)
            self.schema = tidy(adapter.json_schema())
            self._validator = strict_validator(adapter)
        except Exception as error:
            reason = jsontext.shorten(str(error).split("\n")[0].split(". ")[0], 200)
            raise ConfigError(f"output must be a type with a JSON form, and {kind!r} is not: {reason}") from None
        self.instruction = (
            "When you have all that you need, give your final answer as one JSON value and no other text. "
            f"It must match this JSON Schema: {jsontext.dumps(self.schema)}"
        )

    def read(self, text: str) -> Any:
        """The answer is the whole of `text`: one JSON value, bare or in a code fence.

        A value among other words may be an example, a draft or one that the model refuses to give, so none is taken.
        A ToolError's message is for the model.
        """
        text = text.strip()
        if fenced := FENCED.fullmatch(text):
            text = fenced[1].strip()
        try:
            value = json.loads(text, object_pairs_hook=_without_repeats, strict=False)
            whole = jsontext.dumps(value)  # This refuses NaN and 1e999.
        except (ValueError, RecursionError):
            if self.schema.get("type") != "string":
                raise ToolError(f"That is not JSON alone. {self.instruction}") from None
            whole = jsontext.dumps(text)  # Text needs no quotes, and nor does an enum's value or a date.
        try:
            return self._validator.validate_json(whole)
        except pydantic.ValidationError as error:
            found = error.errors(include_url=False)[:MOST_PROBLEMS]
            problems = "; ".join(f"{'.'.join(map(str, one['loc'])) or 'answer'}: {one['msg']}" for one in found)
            raise ToolError(f"The answer does not fit. {problems}. Send it again, as JSON alone.") from None
        except Exception as error:  # From the user's own validator.
            raise ToolError(f"The answer does not fit. {describe_error(error)}") from error

    def accepts(self, text: str) -> bool:
        try:
            self.read(text)
        except ToolError:
            return False
        return True
