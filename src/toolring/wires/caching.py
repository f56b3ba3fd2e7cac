"""What OpenAI's two wires send so that an agent's conversations share the cache of its tools and system prompt."""

import re

from .._util import jsontext
from .._util.jsontext import Json
from ..errors import ConfigError
from .request import Request

KEY, BREAKPOINT = "prompt_cache_key", "prompt_cache_breakpoint"
EXPLICIT = {BREAKPOINT: {"mode": "explicit"}}
# A gateway may put a vendor before the name. Azure writes GPT-3.5 as gpt-35, so a version has one digit.
GPT_VERSION = re.compile(r"(?:^|/)gpt-(\d)(?:\.(\d+))?(?:$|[-:])")


def cache_key(request: Request) -> str:
    """Conversations with the same system prompt and tools get the same key, in any process."""
    return jsontext.fingerprint([request.system, [tool.name for tool in request.tools]])


def take_breakpoint_setting(model: str, settings: Json) -> bool:
    """Tell whether the system prompt gets a cache breakpoint.

    From GPT-5.6 on, a prefix is cached only where a request ends or has a breakpoint. Earlier models refuse one.
    """
    if BREAKPOINT in settings:
        if not isinstance(wanted := settings.pop(BREAKPOINT), bool | None):
            raise ConfigError(f"{BREAKPOINT} must be True or False, not {wanted!r:.80}.")
        return bool(wanted)
    match settings | settings.get("extra_body", {}):
        case {"prompt_cache_options": {"mode": "explicit"}}:  # With no breakpoint, this is how caching is turned off.
            return False
    version = GPT_VERSION.search(model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)
