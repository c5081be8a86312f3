"""The ways in. Each turns what a person did into calls on services, and holds no rule and no query."""
