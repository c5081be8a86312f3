"""A web page that stands in for the Slack client, on top of the fake Slack."""

from .server import Page

__all__ = ["Page"]
