"""Model clients behind one interface. Each provider's module imports its SDK, so import it when needed."""

from cordbot.agent.providers.errors import ModelError
from cordbot.agent.providers.interface import (
    ContainerUpload,
    ContentPart,
    Media,
    Price,
    Provider,
    Request,
    Response,
    StreamProgress,
    Text,
    ToolCall,
    ToolResult,
)

__all__ = [
    "ContainerUpload",
    "ContentPart",
    "Media",
    "ModelError",
    "Price",
    "Provider",
    "Request",
    "Response",
    "StreamProgress",
    "Text",
    "ToolCall",
    "ToolResult",
]
