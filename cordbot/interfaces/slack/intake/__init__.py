"""From the inbox to the engine: the requests that need Slack look-ups or downloads first."""
