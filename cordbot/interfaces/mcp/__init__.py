"""`cordbot mcp`: an MCP client works the root of a run."""
