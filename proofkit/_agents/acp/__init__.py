"""A replay agent as the Agent Client Protocol sees it."""
