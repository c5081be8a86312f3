"""The tools that agents call: built in, hosted by Anthropic, and on the company's MCP servers."""
