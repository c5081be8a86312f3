"""Model clients behind one interface. Each provider's module imports its SDK, so import it when needed."""

from cordbot.agent.providers.errors import ModelError
from cordbot.agent.providers.interface import (
    Media,
    Part,
    Price,
    Progress,
    Provider,
    Request,
    Response,
    Text,
    ToolCall,
    ToolResult,
    Upload,
)

__all__ = [
    "Media",
    "ModelError",
    "Part",
    "Price",
    "Progress",
    "Provider",
    "Request",
    "Response",
    "Text",
    "ToolCall",
    "ToolResult",
    "Upload",
]
