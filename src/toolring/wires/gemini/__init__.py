"""Gemini's Interactions API, with the history kept on our side."""
