"""From the outbox to Slack: paced, in order of urgency, and once each."""
