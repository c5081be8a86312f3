"""Draws Cord in Slack, with pure functions from state to blocks."""
