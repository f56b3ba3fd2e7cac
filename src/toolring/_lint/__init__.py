"""Find what makes a model misuse a tool, or a provider refuse it. No model is needed."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import ConfigError

# What each rule finds. `toolring lint --help` prints this.
RULES = {
    "missing-description": "No description.",
    "vague-description": "Fewer than two words that say anything, or three beside a hedge: 'A conversion tool.'",
    "claims-everything": "A claim such as 'Answers any question.' or 'Always use this tool.'",
    "similar-tools": "Two descriptions that say the same, or nearly so with names that add nothing.",
    "duplicate-name": "A name that an earlier tool has, unless they are on two MCP servers.",
    "undescribed-parameter": "A parameter that neither its own description nor the tool's explains.",
    "date-format": "A date or time in a string, with no format, pattern or example.",
    "prose-enum": "A closed list of choices in prose, with no enum.",
    "deep-nesting": "Objects more than 3 deep, and so any recursive type.",
    "too-many-parameters": "More than 12 in one object.",
    "unknown-required": "A required name that is not a property.",
    "bad-default": "A default other than null that breaks its own schema.",
    "invalid-name": "A name of a tool or parameter that some provider refuses, such as math.sum.",
    "invalid-schema": "An unknown type, a keyword's wrong value, a $ref to nothing, or a root that is no object.",
    "unsupported-keyword": "anyOf at the root, an array with no items, what strict mode refuses or Ollama drops.",
    "token-cost": "A definition of more than 800 tokens, at four bytes each.",
}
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
