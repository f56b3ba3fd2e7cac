"""Plainer forms of a request, for a host that has refused the usual one. The journal never changes for them."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from .._util import jsontext
from .._util.jsontext import Json
from ..messages import ToolSpec

Kind = Literal[
    "loose_schema",  # A tool keeps only its arguments' names. The subject says which schemas.
    "no_format",  # The answer's schema is asked for in words alone. The subject says which schema.
    "no_container",  # The subject is a container of Anthropic's that has expired.
    "output_cap",  # The subject is a number of tokens, which takes the place of our default cap on the reply.
    "guided",  # The tools are described in the prompt.
    "calls_as_text",  # Earlier calls and their results are told in words. The subject says which.
    "no_tools_for_none",  # A request whose tool choice is "none" has no tools, and no choice.
    "refused_field",  # The subject is an optional field, which is left out.
    # The rest are for Chat Completions, and each stands for a field of `ChatQuirks`.
    "needs_reasoning",
    "role_order",
    "no_system",
    "call_ids",
    "no_documents",
]
# This matches the rejection of a tool's schema. The server may give the tool's name, its position or neither.
BAD_SCHEMA = re.compile(
    r"schema for function '(?P<name>[\w-]+)'|JSON schema conversion failed"
    r"|(?:tools|function_declarations)[.\[](?P<place>\d+)\]?\.(?:custom\.|function\.)?(?:input_schema|parameters)"
)
BAD_FORMAT = re.compile(
    r"response.?format|output_(config\.)?format|text\.format|json.?(schema|mode|validate)|structured.output|grammar"
    r"|guided",
    re.IGNORECASE,
)


class Workaround(NamedTuple):
    kind: Kind
    subject: str = ""


class Correction(NamedTuple):
    """What to try after a refusal. If the request then gets through, the workarounds are kept."""

    workarounds: frozenset[Workaround]
    # True if the refusal says what the host cannot do, so that all of an agent's sessions keep the workarounds.
    # A guess, or a fault that may lie in this conversation, stays with its session.
    is_about_host: bool


def for_host(*workarounds: Workaround) -> Correction:
    return Correction(frozenset(workarounds), True)


def for_session(*workarounds: Workaround) -> Correction:
    return Correction(frozenset(workarounds), False)


def without_format(schema: Json | None, beside_tools: bool) -> Workaround:
    """A host may refuse one schema and take another, or refuse a schema only beside tools."""
    return Workaround("no_format", jsontext.fingerprint([schema, beside_tools]))


def loose_schemas(*tools: ToolSpec) -> Workaround:
    """For one tool wherever it is offered, or for several where exactly these are."""
    return Workaround("loose_schema", jsontext.fingerprint([tool.schema for tool in tools]))


def schema_corrections(tools: tuple[ToolSpec, ...], words: str) -> Iterator[Correction]:
    for found in BAD_SCHEMA.finditer(words):
        rejected = [
            tool
            for place, tool in enumerate(tools)
            if found["name"] in (None, tool.name) and found["place"] in (None, str(place))
        ]
        if rejected:
            yield for_host(loose_schemas(*rejected))
