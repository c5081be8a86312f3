"""Measures whether a real model, given Cord's prompts and tools, behaves as the protocol intends."""
