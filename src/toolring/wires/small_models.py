"""Which models on llama.cpp and Ollama get help that the user has not asked for.

A number of parameters is 0 if the server does not tell it. Guidance harmed the one smaller model that was
measured, and no larger one has been: see docs/benchmarks.md.
"""

SMALL = 3.5e9  # Parameters. Guidance has been measured only on smaller models.
GAINS_FROM_GUIDANCE = 2.5e9  # Guidance helps a model of 3 billion parameters, and harms one of 1.7 billion.
MAX_TOKENS = 1024  # A small model that starts to repeat itself goes on until it is stopped.


def is_small(parameters: int) -> bool:
    """Whether the model gets a temperature of 0, no thinking and a cap on its replies, even if it is not guided."""
    return 0 < parameters < SMALL


def needs_guidance(parameters: int, takes_tools: bool) -> bool:
    """A model whose chat template takes no tools has no other way to call one."""
    return GAINS_FROM_GUIDANCE <= parameters < SMALL or not takes_tools
