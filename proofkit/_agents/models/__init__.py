"""A replay agent as the OpenAI and Anthropic APIs see it."""
