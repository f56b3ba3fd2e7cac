"""The forms in which `check`, `load`, `cost` and `watch` take a conversation, and those that are refused by name.

A form is a decoder, and the rules by which `check` judges and repairs its messages.
"""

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

# Where nothing shows the form, the first with the body's key is taken. Without tool calls, the APIs' rules differ
# only on empty text, and Anthropic's are the strictest.
RULES: dict[Form, type[Rules]] = {
    AnthropicForm(): Anthropic,
    ChatForm(): Chat,
    ResponsesForm(): Responses,
    InteractionsForm(): Interactions,
    GenerateForm(): Generate,
}
FORMS = {form.name: form for form in RULES}
LIST_KEYS = tuple(dict.fromkeys(form.key for form in RULES))


def _is_vercel(message: Json) -> bool:
    kinds = {str(part["type"]) for part in blocks_of(message.get("parts")) if "type" in part}
    if "content" in message:  # An older message has its text in both places, and reads well if it has no calls.
        kinds -= {"text", "step-start"}
    has_calls = message.get("toolInvocations") or types_in([message]) & {"tool-call", "tool-result"}
    return "role" in message and bool(kinds or has_calls)


def _is_langchain(message: Json) -> bool:
    is_typed = "role" not in message and message.get("type") in ("human", "ai")
    return (is_typed and ("data" in message or "content" in message)) or ("lc" in message and "kwargs" in message)


def _is_converse(message: Json) -> bool:
    blocks = message["content"] if isinstance(message.get("content"), list) else []
    return any("toolUse" in block or "toolResult" in block for block in blocks_of(blocks))


UNREAD: dict[str, Callable[[Json], bool]] = {
    "Pydantic AI": lambda message: message.get("kind") in ("request", "response") and "parts" in message,
    "LangChain": _is_langchain,
    "the Vercel AI SDK": _is_vercel,
    "Bedrock's Converse API": _is_converse,
}


def unread_form(message: Json) -> str | None:
    """Whose message this is, if it is in a form that has no decoder."""
    return next((name for name, is_its in UNREAD.items() if is_its(message)), None)
