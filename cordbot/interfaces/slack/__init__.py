"""Cord in Slack: listeners and intake turn it into commands, views draw runs, delivery sends them."""
