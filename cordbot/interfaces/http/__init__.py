"""The HTTP API, with which a program starts a run and follows it."""
