"""Model clients behind one interface. Each provider's module imports its SDK, so import it when needed."""

from cordbot.agent.providers.errors import ModelError
from cordbot.agent.providers.interface import (
    ContainerUpload,
    ContentPart,
    Media,
    ModelRequest,
    Price,
    Provider,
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
    "ModelRequest",
    "Price",
    "Provider",
    "Response",
    "StreamProgress",
    "Text",
    "ToolCall",
    "ToolResult",
]
