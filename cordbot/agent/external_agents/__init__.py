"""Agents that run outside this process, and the MCP server through which they work a node."""
