"""The forms in which `check`, `load`, `cost` and `watch` take a conversation, and those that are refused by name.

A form is a decoder, and the rules by which `check` judges and repairs its messages.

To add one, write its `Form` (in wires/*/decode.py for an API; in programs/, as a `SavedForm`, for a log or a library)
and its `Rules`, and add them to `RULES`. `ResultsApart` has the repairs for a form in which each result is a message of
its own, and `ResultsWithin` for one in which it is a block.
"""

import re
from collections.abc import Callable

from .._util.jsontext import Json
from ..wires.anthropic.decode import AnthropicForm
from ..wires.content import blocks_of, types_in
from ..wires.forms import Form
from ..wires.gemini.decode import GenerateForm, InteractionsForm
from ..wires.openai_chat.decode import ChatForm
from ..wires.openai_responses.decode import ResponsesForm
from .check.anthropic import Anthropic
from .check.gemini import Generate, Interactions
from .check.openai import Chat, Responses
from .check.rules import Rules
from .log import SavedForm
from .programs import claude_code, codex, langchain, pydantic_ai, vercel

# Where nothing shows the form, the first with the body's key is taken. Without tool calls, the APIs' rules differ
# only on empty text, and Anthropic's are the strictest.
RULES: dict[Form, type[Rules]] = {
    AnthropicForm(): Anthropic,
    ChatForm(): Chat,
    ResponsesForm(): Responses,
    InteractionsForm(): Interactions,
    GenerateForm(): Generate,
    claude_code.ClaudeCodeForm(): claude_code.ClaudeCode,
    codex.CodexForm(): codex.Codex,
    pydantic_ai.PydanticAIForm(): pydantic_ai.PydanticAI,
    langchain.LangChainForm(): langchain.LangChain,
    vercel.UIForm(): vercel.UI,
    vercel.ModelForm(): vercel.Model,
}
FORMS = {form.name: form for form in RULES if not isinstance(form, SavedForm)}  # Those of the APIs.
SAVED_FORMS = [form for form in RULES if isinstance(form, SavedForm)]
LIST_KEYS = tuple(dict.fromkeys(form.key for form in RULES))
KNOWN = (
    "toolring reads the messages of Anthropic, OpenAI, Gemini, Pydantic AI, LangChain and the Vercel AI SDK, "
    "and the logs of Claude Code and Codex"
)
TOOL_WORDS = re.compile(r"(tool|function)[-_]?(call|use|result|response|invocation)", re.IGNORECASE)


def _has(message: Json, key: str, *fields: str) -> bool:
    """Whether any of the blocks under `key` has one of these fields."""
    blocks = message[key] if isinstance(message.get(key), list) else []
    return any(isinstance(block, dict) and not block.keys().isdisjoint(fields) for block in blocks)


def _is_converse(message: Json) -> bool:
    has_bare_text = _has(message, "content", "text") and not _has(message, "content", "type")
    return _has(message, "content", "toolUse", "toolResult") or (has_bare_text and message.get("role") == "user")


UNREAD: dict[str, Callable[[Json], bool]] = {
    "Bedrock's Converse API": _is_converse,
    "Gemini CLI": lambda message: message.get("type") == "gemini" or "projectHash" in message,
    "`codex exec --json`": lambda message: message.get("type") in ("thread.started", "turn.completed"),
    "pi": lambda message: message.get("role") == "toolResult" or "toolCall" in types_in([message]),
    "AG-UI": lambda message: "role" in message and ("toolCalls" in message or "toolCallId" in message),
    "LlamaIndex": lambda message: _has(message, "blocks", "block_type"),
    "AutoGen": lambda message: "source" in message and str(message.get("type")).endswith(("Message", "Event")),
    "Semantic Kernel": lambda message: _has(message, "items", "content_type") or _has(message, "Items", "$type"),
    "OpenTelemetry's GenAI conventions": lambda message: any(
        part.get("type") in ("tool_call", "tool_call_response") or (part.get("type") == "text" and "content" in part)
        for part in blocks_of(message.get("parts"))
    ),
}


def unread_form(message: Json) -> str | None:
    """Whose message this is, if it is in a form that has no decoder."""
    return next((name for name, is_its in UNREAD.items() if is_its(message)), None)
