"""A finding, and the words in which each API refuses a request."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    """One break of the protocol. `index` counts the entries of the list from 0."""

    rule: str
    severity: Literal["error", "warning"]
    index: int
    position: str
    message: str
    api_error: str | None
    cure: str


# Each API's error message for each rule, as its users have reported it, without the path that may come first.
# A rule with no reported message has no entry.
API_ERRORS = {
    "anthropic": {
        "missing-result": "`tool_use` ids were found without `tool_result` blocks immediately after: {id}. "
        "Each `tool_use` block must have a corresponding `tool_result` block in the next message.",
        "orphaned-result": "unexpected `tool_use_id` found in `tool_result` blocks: {id}. "
        "Each `tool_result` block must have a corresponding `tool_use` block in the previous message.",
        "repeated-result": "each tool_use must have a single result. Found multiple `tool_result` blocks with id: {id}",
        "text-before-results": "Messages following `tool_use` blocks must begin with a matching number of "
        "`tool_result` blocks.",
        "result-role": "`tool_result` blocks can only be in `user` messages",
        "misplaced-call": "`tool_use` blocks can only be in `assistant` messages",
        "repeated-call-id": "`tool_use` ids must be unique",
        "bad-call-id": "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'",
        "bad-arguments": "tool_use.input: Input should be an object",
        "empty-content": "all messages must have non-empty content except for the optional final assistant message",
        "empty-text": "text content blocks must be non-empty",
        "blank-text": "text content blocks must contain non-whitespace text",
        "empty-result": "tool_result: content cannot be empty if `is_error` is true",
        "bad-result": "`tool_result` content must either be a string or a list of content blocks.",
        "broken-text": "The request body is not valid JSON: no low surrogate in string",
    },
    "openai-chat": {
        "missing-result": "An assistant message with 'tool_calls' must be followed by tool messages responding to "
        "each 'tool_call_id'. The following tool_call_ids did not have response messages: {id}",
        "orphaned-result": "Invalid parameter: 'tool_call_id' of '{id}' not found in 'tool_calls' of previous message.",
        "no-calls": "messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.",
        "repeated-result": "Duplicate value for 'tool_call_id' of '{id}'",
        "repeated-call-id": "Duplicate value for 'tool_call_id' of '{id}'",
        "object-arguments": "Invalid type for 'function.arguments': expected a string, but got an object instead.",
        "bad-name": "Invalid 'function.name': string does not match pattern.",
        "empty-calls": "Invalid 'tool_calls': empty array. Expected an array with minimum length 1, "
        "but got an empty array instead.",
        "empty-content": "Invalid value for 'content': expected a string, got null.",
        "empty-result": "Invalid value for 'content': expected a string, got null.",
    },
    "openai-responses": {
        "missing-result": "No tool output found for function call {id}.",
        "orphaned-result": "No tool call found for function call output with call_id {id}.",
        "repeated-result": "Duplicate function_call_output for call_id '{id}'.",
        "repeated-call-id": "Duplicate function_call_output for call_id '{id}'.",
    },
    "gemini-generate": {
        "missing-result": "Please ensure that the number of function response parts is equal to the number of "
        "function call parts of the function call turn.",
    },
}
