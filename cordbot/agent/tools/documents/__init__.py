"""Converts people's files into text or media that a model can read."""
