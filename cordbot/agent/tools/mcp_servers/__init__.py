"""The company's own tools: MCP servers named in `cord.toml`."""
