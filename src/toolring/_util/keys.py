"""The environment variables that hold keys, and keeping keys out of text."""

import os
import re
from collections.abc import Iterable

KEY_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_API_KEY",
    "GOOGLE_API_KEY",
    "GEMINI_API_KEY",
    "OLLAMA_API_KEY",
    "BRAVE_API_KEY",
    "HF_TOKEN",
)
SHORTEST_KEY = 8  # Shorter ones are placeholders, such as "none", and ordinary words.
# What people give a server that needs no key. They are listed, since a real password can look like any word.
PLACEHOLDER_WORD = re.compile(
    "|sk|api|apikey|key|token|string|value|no|not|none|null|empty|blank|need|needed|notneeded|required|necessary|set"
    "|used|unused|ignored|any|anything|something|nothing|whatever|dummy|dummykey|placeholder|example|default|changeme"
    "|your|goes|here|local|localhost|localai|lm|llm|studio|lmstudio|ollama|llama|cpp|llamacpp|llamafile|vllm|litellm"
    "|openai|anthropic|abc123|x+"
)


def known_keys() -> tuple[str, ...]:
    return tuple(key for name in KEY_VARIABLES if (key := os.environ.get(name, "").strip()))


def real_keys(keys: Iterable[str]) -> list[str]:
    """The keys to mask, without placeholders. The longest is first, so that masking one leaves no part of another."""
    real = (key for key in keys if len(key) >= SHORTEST_KEY and not _is_placeholder(key))
    return sorted(real, key=len, reverse=True)


def _is_placeholder(key: str) -> bool:
    return all(map(PLACEHOLDER_WORD.fullmatch, re.split(r"[-_. <>]", key.lower())))


def mask(text: str, keys: Iterable[str]) -> str:
    for key in real_keys(keys):
        text = text.replace(key, "[key hidden]")
    return text
