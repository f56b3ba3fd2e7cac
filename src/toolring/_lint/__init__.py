"""Find what makes a model misuse a tool, or a provider refuse it. No model is needed."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import ConfigError

RULES = (
    *("missing-description", "vague-description", "claims-everything", "similar-tools", "duplicate-name"),
    *("undescribed-parameter", "date-format", "prose-enum", "deep-nesting", "too-many-parameters"),
    *("unknown-required", "bad-default", "invalid-name", "invalid-schema", "unsupported-keyword", "token-cost"),
)
PROVIDERS = ("anthropic", "openai", "gemini", "ollama")


@dataclass(frozen=True)
class LintFinding:
    tool: str
    rule: str
    place: str  # This is "name", "description", "parameters", or a path such as "parameters.stops[].city".
    message: str
    better: str


def lint(tools: object, *, ignore: Iterable[str] = (), provider: str | None = None) -> list[LintFinding]:
    """The faults of functions, `Tool`s, MCP servers or parsed JSON definitions, in the order of the tools.

    `ignore` switches rules off. With `provider`, it reports the keywords that this provider drops, and no others.
    """
    # The rules are imported here to keep `import toolring` fast.
    from . import reading, schema, similarity, wording

    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    if unknown := ignored - set(RULES):
        raise ConfigError(f"There is no rule {min(map(repr, unknown))}. There are {', '.join(RULES)}.")
    if provider not in (None, *PROVIDERS):
        raise ConfigError(f"provider must be one of {', '.join(PROVIDERS)}, not {provider!r}.")
    found, findings = list(reading.definitions(tools)), []
    for tool, clashes in zip(found, similarity.faults(found), strict=True):
        if tool.refused:
            faults = [("invalid-schema", reading.ROOT, f"{tool.refused}.", "Give it a name and an object's schema.")]
        else:
            faults = [*wording.faults(tool), *clashes, *schema.faults(tool, provider)]
        findings += [LintFinding(tool.label, *fault) for fault in dict.fromkeys(faults) if fault[0] not in ignored]
    return findings
