"""OpenAI's Responses API, with the history kept on our side."""
