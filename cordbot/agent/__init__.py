"""One step of one agent: its context, its model call and its tools."""
