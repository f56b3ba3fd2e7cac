"""A keyword that `Agent` does not know goes into the request's body. This refuses those that were meant for us."""

import difflib
from collections.abc import Collection, Mapping

from ..errors import ConfigError

# What Pydantic AI, OpenAI Agents, LangChain, Agno and the providers' SDKs call our arguments.
OTHER_NAMES = {
    "system": (
        "instructions instruction system_prompt system_message system_instruction prompt description role goal "
        "additional_context expected_output state_modifier backstory"
    ),
    "output": "output_type result_type output_schema response_model response_format structured_outputs output_parser",
    "check_output": "output_guardrails output_validator output_validators result_validator post_hooks",
    "tools": "toolsets mcp_servers prepare_tools handoffs team",
    "server_tools": "builtin_tools",
    "model": "llm model_name model_id fallback_model fallback_models",
    "max_steps": "max_iter max_iterations max_turns recursion_limit request_limit tool_call_limit",
    "max_steps or max_cost": "usage_limits",
    "before_request": "input_guardrails pre_hooks pre_model_hook",
    "before_request, before_tool or after_tool": "hooks callbacks middleware",
    "before_tool or after_tool": "tool_hooks",
    "context, an argument of run()": "context deps deps_type context_schema dependencies",
    "session, an argument of run()": "session session_state checkpointer db storage memory message_history",
    "name, an argument of as_tool()": "name",
    "retries": "max_retries",
    "timeout": "request_timeout",
    "headers": "betas default_headers extra_headers",
    "api_key": "openai_api_key anthropic_api_key google_api_key",
    "base_url": "openai_api_base anthropic_api_url",
}
OURS = {other: ours for ours, others in OTHER_NAMES.items() for other in others.split()}
# A provider has a setting of each of these names too. Its value is a JSON object, or a list of those.
ALSO_IN_BODIES = ("response_format", "prompt", "mcp_servers")
BUNDLES = ("settings", "setting", "model_settings", "model_kwargs", "request_params")
# The settings that toolring reads itself, whichever the provider.
OWN_SETTINGS = ("max_tokens", "retries", "timeout", "headers", "server_tools", "extra_body", "window")
# Servers take these, such as OpenRouter's list of fallbacks, though they are spelt much like names of ours.
NOT_TYPOS = ("models", "min_tokens", "max_new_tokens", *OWN_SETTINGS)


def refuse_misnamed(settings: Mapping[str, object], arguments: Collection[str], given_to: str) -> None:
    """`arguments` are the names that the agent itself takes."""
    for name, value in settings.items():
        if name in BUNDLES:
            raise ConfigError(f"Give each setting as an argument of its own, such as temperature=0, not in {name}.")
        if name in arguments:
            raise ConfigError(f"{name} is not a provider's setting, so {given_to} does not take it.")
        if name in NOT_TYPOS or (name in ALSO_IN_BODIES and _is_for_body(value)):
            continue
        if meant := OURS.get(name) or _nearest(name, [*arguments, *OWN_SETTINGS]):
            raise ConfigError(f"{given_to} has no setting {name}. Did you mean {meant}?")


def _is_for_body(value: object) -> bool:
    return all(isinstance(one, dict | None) for one in (value if isinstance(value, list) else [value]))


def _nearest(name: str, known: list[str]) -> str:
    return "".join(difflib.get_close_matches(name.lower(), known, 1, 0.8))
