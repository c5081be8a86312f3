"""A strict stand-in for the Anthropic Messages API and for OpenAI-compatible chat, driven by a script."""

from cordbot.sandbox.model.limits import RateLimits
from cordbot.sandbox.model.script import (
    Call,
    Code,
    Fault,
    Fetch,
    FindTools,
    ModelRequest,
    Page,
    Reply,
    Search,
)
from cordbot.sandbox.model.server import FakeModel, Script

__all__ = [
    "Call",
    "Code",
    "FakeModel",
    "Fault",
    "Fetch",
    "FindTools",
    "ModelRequest",
    "Page",
    "RateLimits",
    "Reply",
    "Script",
    "Search",
]
