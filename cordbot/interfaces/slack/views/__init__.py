"""What Cord looks like in Slack: pure functions from state to blocks."""
