"""The servers and commands that a scenario starts."""
