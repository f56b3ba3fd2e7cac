"""`output=`: a final answer of a given type. It is asked for in words and checked here, so it works on any model."""

import json
import re
from contextlib import suppress
from typing import Any

import pydantic

from .._util import jsontext
from ..errors import ConfigError, ToolError
from ..schema.standard import tidy
from ..tools.outcomes import describe_error

MOST_PROBLEMS = 8
MOST_OPENINGS = 1000  # Brackets in prose that are tried as the start of the answer.
OPENING, FOOTNOTE = re.compile(r"[{\[]"), re.compile(r"\[\d{1,3}\]")
FENCED = re.compile(r"```(?:json)?\s(.*?)```", re.DOTALL | re.IGNORECASE)


def _candidates(text: str) -> list[str]:
    """The JSON values that may be the answer, the likeliest first."""
    for whole in (text, *FENCED.findall(text)[-1:]):
        with suppress(ValueError, RecursionError):
            jsontext.loads(whole)
            return [whole]
    found, position = [], 0
    for _ in range(MOST_OPENINGS):
        if not (opening := OPENING.search(text, position)):
            break
        try:
            _, position = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            # What lies inside a broken value is only a part of the answer.
            position = max(getattr(error, "pos", len(text)), opening.end())
        else:
            found.append(text[opening.start() : position])
    # A footnote's mark, such as [2], is JSON too. Otherwise the last word counts.
    values = [value for value in found if not FOOTNOTE.fullmatch(value)] or found
    return values[::-1]


class Output:
    def __init__(self, kind: Any) -> None:
        try:
            self._adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(kind)
            self.schema = tidy(self._adapter.json_schema())
        except Exception as error:
            reason = jsontext.shorten(str(error).split("\n")[0].split(". ")[0], 200)
            raise ConfigError(f"output must be a type with a JSON form, and {kind!r} is not: {reason}") from None
        self.instruction = (
            "When you have all that you need, give your final answer as one JSON value and no other text. "
            f"It must match this JSON Schema: {jsontext.dumps(self.schema)}"
        )

    def read(self, text: str) -> Any:
        """The answer in `text`, also from inside a code fence or prose. A ToolError's message is for the model."""
        text = text.strip()
        problem: ToolError | None = None
        for candidate in _candidates(text):
            try:
                return self._validate(candidate)
            except ToolError as error:
                problem = problem or error
        if problem:
            raise problem
        try:
            return self._validate(jsontext.dumps(text))  # Such as an enum's value, with no quotes.
        except ToolError:
            raise ToolError(f"That is not JSON. {self.instruction}") from None

    def _validate(self, candidate: str) -> Any:
        try:
            return self._adapter.validate_json(jsontext.dumps(jsontext.loads(candidate)))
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
