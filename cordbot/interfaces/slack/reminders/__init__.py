"""Reminding people of the answers they owe."""
