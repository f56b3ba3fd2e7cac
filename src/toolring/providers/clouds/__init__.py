"""Azure, Amazon Bedrock and Google's Vertex AI. Each changes only the address, login and envelope of a wire."""
