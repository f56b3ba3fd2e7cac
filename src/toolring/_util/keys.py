"""The environment variables that hold keys, and keeping keys out of text."""

import os
import re
from collections.abc import Iterable
from weakref import WeakKeyDictionary, WeakValueDictionary

from .forks import fork_safe_lock

KEY_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_API_KEY",
    "GOOGLE_API_KEY",
    "GEMINI_API_KEY",
    "OLLAMA_API_KEY",
    "OPENROUTER_API_KEY",
    "GROQ_API_KEY",
    "DEEPSEEK_API_KEY",
    "MISTRAL_API_KEY",
    "XAI_API_KEY",
    "TOGETHER_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "AZURE_OPENAI_AD_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "BRAVE_API_KEY",
    "HF_TOKEN",
)
# These are masked too. They are only part of a login, so a .env file cannot set them.
AWS_SECRET_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
HIDDEN = "[key hidden]"
MOST_NOTED_KEYS = 1024
SHORTEST_KEY = 8  # Shorter ones are placeholders, such as "none", and ordinary words.
# What people give a server that needs no key. They are listed, since a real password can look like any word.
PLACEHOLDER_WORD = re.compile(
    "|sk|api|apikey|key|token|string|value|no|not|none|null|empty|blank|need|needed|notneeded|required|necessary|set"
    "|used|unused|ignored|any|anything|something|nothing|whatever|dummy|dummykey|placeholder|example|default|changeme"
    "|your|goes|here|local|localhost|localai|lm|llm|studio|lmstudio|ollama|llama|cpp|llamacpp|llamafile|vllm|litellm"
    "|openai|anthropic|abc123|x+"
)

# The ways in which an error repeats a login. In each, the secret is all that follows the one group. Every scan is
# bounded, or ends where the next could begin, so the time is linear.
_HEADER = r"(?:authorization|api[-_]?key|(?:auth|access|private|security|subscription)-(?:token|key))"
_SETTING = (
    r"(?:password|passwd|pwd|secret|(?:api|access|account|secret|private)[-_]?key|(?:access|auth|refresh)_?token)"
)
_SCHEME = r"(?:bearer|basic|token|bot|key|apikey|negotiate|ntlm) "
LOGIN = re.compile(
    "|".join(
        (
            # Before a URL's host. The second form is a password whose "/", "?" or "#" was not escaped.
            r"""(:\\?/\\?/)(?:[^\s/?#"]+|[^\s/?#"@:\[]*:(?!\d+[/?#])(?:(?!:\\?/\\?/)[^\s"@])*+)(?=@)""",
            # A parameter of a URL, which may itself be escaped within another.
            r"((?:[?&;#]|%3F|%26)(?:[\w.-]{0,40}?(?:key|token|secret|password|passwd|pwd|signature|credentials?|jwt)"
            r"""|sig|auth|authorization|pass|appid|code(?==[\w%/-]{20}))(?:=|%3D))[^\s&;#"'<>]+""",
            # A connection string, or the arguments in a repr.
            rf"""({_SETTING}=b?["']?)(?:(?<=')[^'\n]+|(?<=")[^"\n]+|[^\s&;"']+)""",
            # A command line, as text or as the list in a CalledProcessError.
            rf"""((?<![\w-])(?:(?:-u|--user)(?:[ =]|', ')[\w.@-]{{1,80}}:|--(?:{_SETTING}|token)', '))[^\s"']+""",
            # Headers and settings, as Python or JSON prints them.
            rf"""((?:(?:{_HEADER}|cookie)\\?["'][:,]|(?:{_SETTING}|token)\\?["']:) ?b?\\?["'](?:{_SCHEME})?+)"""
            r"""(?:(?<!")[^'"\n]|(?<=")[^"\n])[^'"\n]{7,}""",
            # Headers as they are sent. A short word after the name is prose.
            rf"({_HEADER}: ?(?:{_SCHEME})?+|\bbearer )(?=[\w.~+/=-]{{16}}|[a-z_.-]{{0,15}}[\d=])[\w.~+/=:|%-]{{6,}}",
            r"(cookie: ?)(?=[\w.-]{1,80}=)[^\r\n]+",
        )
    ),
    re.IGNORECASE,
)

_noting = fork_safe_lock()
_noted: dict[str, None] = {}  # The key that was used last is at the end.


class _Hold:
    """Keeps one key in `_held` for as long as it has an owner."""


_held = WeakValueDictionary[str, _Hold]()
_holds = WeakKeyDictionary[object, list[_Hold]]()  # By owner.


def known_keys() -> tuple[str, ...]:
    names = (*KEY_VARIABLES, *AWS_SECRET_VARIABLES)
    return tuple(key for name in names if (key := os.environ.get(name, "").strip()))


def note_key(key: str) -> None:
    """Mask this key everywhere in the process from now on.

    A token that is fetched for a request is in none of the lists of keys that the runs under way began with.
    """
    if _is_real(key):
        with _noting:
            _noted.pop(key, None)
            _noted[key] = None
            if len(_noted) > MOST_NOTED_KEYS:
                del _noted[next(iter(_noted))]


def hold_keys(owner: object, keys: Iterable[str]) -> None:
    """Make these keys known to `mask_own_keys` while `owner` lives."""
    with _noting:
        _holds.setdefault(owner, []).extend(_held.setdefault(key, _Hold()) for key in keys)


def real_keys(keys: Iterable[str]) -> list[str]:
    """The keys to mask: these, without placeholders, and the noted ones.

    The longest is first, so that masking one leaves no part of another.
    """
    with _noting:
        noted = list(_noted)
    return sorted([*filter(_is_real, keys), *noted], key=len, reverse=True)


def _is_real(key: str) -> bool:
    return len(key) >= SHORTEST_KEY and not _is_placeholder(key)


def _is_placeholder(key: str) -> bool:
    return all(map(PLACEHOLDER_WORD.fullmatch, re.split(r"[-_. <>]", key.lower())))


def mask(text: str, keys: Iterable[str]) -> str:
    for key in real_keys(keys):
        text = text.replace(key, HIDDEN)
    return text


def mask_own_keys(text: str) -> str:
    """Mask every key that this process holds. A session takes text before it knows which agent will read it."""
    with _noting:
        held = list(_held)
    return mask(text, [key for key in (*held, *known_keys()) if key in text])


def mask_logins(text: str) -> str:
    """Mask the secrets that their place gives away: in a URL, a connection string or a header.

    This is for errors. A result may need such text, as a signed link does.
    """
    return LOGIN.sub(lambda found: found[found.lastindex or 0] + HIDDEN, text)
