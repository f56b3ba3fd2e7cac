"""OpenAI's two wires, Responses and Chat Completions. Many other servers speak them too."""
