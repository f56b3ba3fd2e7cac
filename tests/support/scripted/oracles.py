"""The official SDKs, as judges of what we send and of what the scripted server answers."""

from collections.abc import Iterator
from functools import cache

from pydantic import TypeAdapter


@cache
def _request_type(wire):
    if wire == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as Params
    elif wire == "anthropic-beta":
        from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming as Params
    elif wire == "openai":
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as Params
    else:
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as Params
    return TypeAdapter(Params)


def _drained(value):
    """pydantic checks an `Iterable` field only as it is read."""
    if isinstance(value, dict):
        return {key: _drained(item) for key, item in value.items()}
    return [_drained(item) for item in value] if isinstance(value, list | Iterator) else value


def as_the_sdk_types_it(wire, body):
    """Raises for a wrong value, and leaves out each key that the SDK does not know."""
    if wire == "gemini":
        from google.genai.interactions import CreateModelInteraction

        return CreateModelInteraction.model_validate(body).model_dump(mode="json", by_alias=True, exclude_none=True)
    return _drained(_request_type(wire).validate_python(body))
