"""The hosts of Chat Completions that can be named, as in "groq:openai/gpt-oss-120b". Each is a row of data.

pricing/price_list.py looks a host's prices up under the same name.
"""

from typing import NamedTuple

from ..wires.openai_chat.quirks import DEEPSEEK, GROQ, MISTRAL, OPENROUTER, TOGETHER, XAI, ChatQuirks


class Host(NamedTuple):
    url: str
    key_variable: str  # It must also be listed in _util/keys.py, so that the key is masked.
    quirks: ChatQuirks
    usual_model: str  # The command line takes this model if the host's key is the only one set.


HOSTS = {
    "openrouter": Host("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", OPENROUTER, "anthropic/claude-sonnet-5.5"),
    "groq": Host("https://api.groq.com/openai/v1", "GROQ_API_KEY", GROQ, "openai/gpt-oss-120b"),
    "deepseek": Host("https://api.deepseek.com", "DEEPSEEK_API_KEY", DEEPSEEK, "deepseek-flash"),
    "mistral": Host("https://api.mistral.ai/v1", "MISTRAL_API_KEY", MISTRAL, "mistral-medium-latest"),
    "xai": Host("https://api.x.ai/v1", "XAI_API_KEY", XAI, "grok-4.7"),
    "together": Host("https://api.together.xyz/v1", "TOGETHER_API_KEY", TOGETHER, "openai/gpt-oss-120b"),
}
