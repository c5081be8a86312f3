"""Strict local stand-ins for Slack and the model, used by the demo, the tests and the benchmarks."""
