"""The MCP server: a browser that captures evidence, and proofs run for a coding agent."""
