"""How long a provider can be counted on to keep a prompt that it has cached."""

import re

HALF_HOUR_MODELS = re.compile(r"(^|[:/])gpt-(5\.[6-9]|[6-9])")  # OpenAI's older models promise no lifetime.


def cache_life(model: str, is_long: bool = False) -> int:
    """In seconds. `is_long` says that the longer and dearer of the model's two lifetimes was chosen."""
    if HALF_HOUR_MODELS.search(model):
        return 12 * 3600 if is_long else 1800
    return 3600 if is_long else 300
