"""Ollama's own chat API, which unlike its compatible ones can be told never to cut a prompt."""
