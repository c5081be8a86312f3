from tests.slack.conftest import office, slack

__all__ = ["office", "slack"]
