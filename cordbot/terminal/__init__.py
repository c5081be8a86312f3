"""Runs at the terminal: what is typed becomes commands, and trees become text."""
