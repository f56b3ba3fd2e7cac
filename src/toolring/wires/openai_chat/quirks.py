"""The ways in which servers of Chat Completions differ, and the values for the hosts that are known."""

import functools
from dataclasses import dataclass, replace
from typing import Literal

from ..workarounds import Workaround

DocumentPart = Literal["file", "document_url"]  # This is the type of the content part that holds a PDF.


@dataclass(frozen=True, slots=True)
class ChatQuirks:
    """What one server takes. The defaults are for an unknown server, whose refusals then correct them."""

    # The server refuses these optional fields: of the request, or of its own replies and calls when they come back.
    refused_fields: frozenset[str] = frozenset()
    needs_reasoning: bool = False  # Every reply with calls must have `reasoning_content`, even if it is empty.
    # "after_results": only a reply may follow a result. "alternating": also, no role may come twice in a row.
    role_order: Literal["any", "after_results", "alternating"] = "any"
    takes_system: bool = True  # If False, the system prompt begins the first user message.
    # "short": up to 40 characters. "own": the same, except for ids that the server made. "nine": 9 letters and digits.
    call_ids: Literal["own", "short", "nine"] = "own"
    documents: DocumentPart | None = "file"  # None: the model gets a note in place of each PDF.
    # When `response_format` may hold the answer's schema. On many servers its grammar leaves no way to call a tool.
    output_schema: Literal["never", "without_tools", "always"] = "without_tools"
    marks_claude_cache: bool = False  # Claude's prompts are cached only if the request has `cache_control`.
    # Where the host wants the key by which it sends requests with a shared prefix to the same machine.
    cache_key: Literal["body", "header"] | None = None


OPENAI = ChatQuirks(call_ids="short", output_schema="always")
OPENROUTER = ChatQuirks(marks_claude_cache=True)
GROQ = ChatQuirks(refused_fields=frozenset({"channel", "reasoning_content"}), documents=None)
DEEPSEEK = ChatQuirks(needs_reasoning=True, documents=None, output_schema="never")
MISTRAL = ChatQuirks(
    refused_fields=frozenset({"stream_options", "reasoning_content"}),  # It reports usage without being asked.
    role_order="after_results",
    call_ids="nine",
    documents="document_url",
    cache_key="body",
)
XAI = ChatQuirks(documents=None, output_schema="always", cache_key="header")
TOGETHER = ChatQuirks(documents=None)

# Each domain also stands for its subdomains.
DOMAINS = {
    "api.openai.com": OPENAI,
    "openai.azure.com": OPENAI,
    "openrouter.ai": OPENROUTER,
    "groq.com": GROQ,
    "deepseek.com": DEEPSEEK,
    "mistral.ai": MISTRAL,
    "x.ai": XAI,
    "together.xyz": TOGETHER,
    "together.ai": TOGETHER,
}


@functools.lru_cache(maxsize=256)
def with_workarounds(quirks: ChatQuirks, workarounds: frozenset[Workaround]) -> ChatQuirks:
    """Return the quirks with what refusals have shown. Where two rules differ, the stricter one holds."""
    refused = quirks.refused_fields | {subject for kind, subject in workarounds if kind == "refused_field"}
    if Workaround("needs_reasoning") in workarounds:
        quirks, refused = replace(quirks, needs_reasoning=True), refused - {"reasoning_content"}
    if Workaround("no_system") in workarounds:
        quirks = replace(quirks, takes_system=False)
    if Workaround("no_documents") in workarounds:
        quirks = replace(quirks, documents=None)
    if Workaround("role_order", "alternating") in workarounds:
        quirks = replace(quirks, role_order="alternating")
    elif Workaround("role_order", "after_results") in workarounds and quirks.role_order == "any":
        quirks = replace(quirks, role_order="after_results")
    if Workaround("call_ids", "nine") in workarounds:
        quirks = replace(quirks, call_ids="nine")
    elif Workaround("call_ids", "short") in workarounds and quirks.call_ids == "own":
        quirks = replace(quirks, call_ids="short")
    return replace(quirks, refused_fields=refused)


def quirks_at(host: str) -> ChatQuirks:
    return next((quirks for domain, quirks in DOMAINS.items() if f".{host}".endswith(f".{domain}")), ChatQuirks())
