"""The markup in which families of models write a call's name and arguments."""

import json
import re
from dataclasses import dataclass
from typing import Any

from .._util import jsontext
from .._util.jsontext import Json
from ..schema.simplified import simplify

BAR = "[|\uff5c]"  # DeepSeek's tokens have full-width bars, and U+2581 between their words.
PREFIX = rf"(?:\w+:|{BAR}DSML{BAR})?"  # MiniMax and DeepSeek put these before a tag's name.
TAG = PREFIX + r"(?:tool_calls?|function_calls?|function|tools?|toolcall|invoke)"
TOKEN = rf"<{BAR}(?:python_tag|tool_call|call|tool[_\u2581]calls?[_\u2581](?:section_)?(?:begin|end)){BAR}>"
# Only this markup may stand around and between calls.
AROUND_CALLS = re.compile(
    rf"(?P<tag><{TAG}>|\[TOOL_CALLS\]|{TOKEN})|</{TAG}>|```(?:json|tool_call|tool_code|xml)?|[\s,;]+", re.IGNORECASE
)
NAME = r"([\w.-]+)"
# Each of these matches a tool's name, and all that stands between it and the arguments.
HEADS = (
    r"<function=([^>\s]+)>",  # Llama, Qwen Coder
    rf"{NAME}(?:\[CALL_ID\]\w+)?\[ARGS\]",  # Mistral
    rf'<{PREFIX}invoke name="?{NAME}"?>',  # MiniMax, DeepSeek from V3.2
    rf"function<{BAR}tool\u2581sep{BAR}>{NAME}\s*```(?:json)?",  # DeepSeek V3 and R1
    rf"{NAME}<{BAR}tool\u2581sep{BAR}>",  # DeepSeek V3.1
    rf"(?:functions\.)?{NAME}:\d+\s*<\|tool_call_argument_begin\|>",  # Kimi
    rf"(?:<\|channel\|>\w+ )to=functions\.{NAME} ?(?:<\|constrain\|>)?\w*<\|message\|>",  # Harmony
    rf"(?:(?<=<tool_call>)|(?<=<tool_call>\n)){NAME}(?=\s*(?:<arg_key>|</tool_call>))",  # GLM
)
HEAD = re.compile(rf"(?:{'|'.join(HEADS)})\s*")
ARGUMENTS = [
    re.compile(pattern + r"\s*", re.DOTALL)
    for pattern in (
        r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>",
        rf'<{PREFIX}parameter name="?([^">]+)"?(?: string="\w+")?>(.*?)</{PREFIX}parameter>',
        r"<arg_key>([^<]+)</arg_key>\s*<arg_value>(.*?)</arg_value>",
    )
]
PYTHON_WORDS = {"True": True, "False": False, "None": None}
json_at = json.JSONDecoder(strict=False).raw_decode


@dataclass(frozen=True, slots=True)
class Untyped:
    """Arguments from markup that writes every value as bare text."""

    values: dict[str, str]

    def typed(self, schema: Json) -> Json:
        properties = simplify(schema).get("properties", {})
        return {name: _typed(text, _types(properties.get(name))) for name, text in self.values.items()}


def named_call_at(text: str, position: int) -> tuple[str, Any, int] | None:
    """Return the name, the arguments and the end of a call that begins with its name, if one is here."""
    if not (head := HEAD.match(text, position)):
        return None
    name, position = next(filter(None, head.groups())), head.end()
    if not text.startswith("<", position):
        return name, *json_at(text, position)
    values = {}
    while found := next(filter(None, (pattern.match(text, position) for pattern in ARGUMENTS)), None):
        values[found[1]], position = found[2], found.end()
    return name, Untyped(values), position


def _types(schema: Any) -> set[str]:
    if not isinstance(schema, dict):
        return set()
    given = schema.get("type", [])
    types = {given} if isinstance(given, str) else set(given)
    if any(isinstance(choice, str) for choice in schema.get("enum", ())):
        types.add("string")
    return types.union(*map(_types, schema.get("anyOf", ())))


def _typed(text: str, types: set[str]) -> Any:
    """Read the text as JSON, unless the schema asks for text. What cannot be read is left for validation to report."""
    if types == {"string"}:
        return text
    try:
        value = PYTHON_WORDS[text.strip()] if text.strip() in PYTHON_WORDS else jsontext.loads(text)
    except (ValueError, RecursionError):
        return text
    kinds = {type(None): {"null"}, bool: {"boolean"}, int: {"integer", "number"}, float: {"number"}}
    fits = types & (kinds | {list: {"array"}, dict: {"object"}}).get(type(value), set())
    return text if "string" in types and not fits else value
