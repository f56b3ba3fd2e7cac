"""The ways in which servers of Chat Completions differ, and the values for the hosts that are known."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class ChatQuirks:
    """What one server takes. The defaults are for an unknown server, whose refusals then correct them."""

    # The server sends these fields in its replies and their calls, but refuses them when they come back.
    refused_fields: frozenset[str] = frozenset()
    needs_reasoning: bool = False  # Every reply with calls must have `reasoning_content`, even if it is empty.
    # "after_results": only a reply may follow a result. "alternating": also, no role may come twice in a row.
    role_order: Literal["any", "after_results", "alternating"] = "any"
    # "short": up to 40 characters. "nine": exactly nine letters and digits. Ids that the server made go back unchanged.
    call_ids: Literal["short", "nine"] = "short"
    documents: Literal["file", "document_url"] | None = None  # The type of the part that holds a PDF, if there is one.
    # When `response_format` may hold the answer's schema. On many servers its grammar leaves no way to call a tool.
    output_schema: Literal["never", "without_tools", "always"] = "without_tools"
    reports_usage_unasked: bool = False  # `stream_options` is not needed.
    marks_claude_cache: bool = False  # Claude's prompts are cached only if the request has `cache_control`.


OPENAI = ChatQuirks(documents="file", output_schema="always")
OPENROUTER = ChatQuirks(documents="file", marks_claude_cache=True)
GROQ = ChatQuirks(refused_fields=frozenset({"channel", "executed_tools"}))
DEEPSEEK = ChatQuirks(needs_reasoning=True, output_schema="never")
MISTRAL = ChatQuirks(role_order="after_results", call_ids="nine", documents="document_url", reports_usage_unasked=True)
XAI = ChatQuirks(output_schema="always")
TOGETHER = ChatQuirks()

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


def quirks_at(host: str) -> ChatQuirks:
    return next((quirks for domain, quirks in DOMAINS.items() if f".{host}".endswith(f".{domain}")), ChatQuirks())
