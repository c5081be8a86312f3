"""What the agent loop knows about a model, whoever provides it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from cordbot.tree.model import Source

Json = dict[str, Any]
Effort = Literal["low", "medium", "high"]
Stop = Literal["done", "tools", "pause", "max_tokens", "refusal", "context_full"]


@dataclass(frozen=True)
class Text:
    text: str
    cache: bool = False  # Other conversations begin the same way up to here.


@dataclass(frozen=True)
class Media:
    """An image or a PDF."""

    media_type: str
    data: bytes = field(repr=False)
    name: str = ""


@dataclass(frozen=True)
class ContainerUpload:
    """A file from `Claude.upload`, placed in the code execution container."""

    file_id: str


ContentPart = Text | Media | ContainerUpload


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    input: Json


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    content: list[ContentPart]
    is_error: bool = False


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens, for a model whose price is not public."""

    input: float
    output: float
    context_window: int


@dataclass
class StreamProgress:
    """A reply as it streams in, for a caller that has to judge a call before it ends."""

    on_data: Callable[[], object] = lambda: None  # The caller sets this. It is called at every chunk.
    heard_at: float = 0.0  # This is `time.monotonic()` at the latest chunk.
    # The client sets this. It estimates the dollars spent so far, and parses the whole stream to do so.
    cost: Callable[[], float] = lambda: 0.0
    # The client sets this too. It parses only the events that have come since it was last called.
    new_events: Callable[[], list[Json]] = list


@dataclass(frozen=True)
class ModelRequest:
    model: str
    system: str
    tools: list[Json]  # These are in Anthropic's form.
    messages: list[Json]  # These are in the provider's own form.
    max_tokens: int
    container: str | None = None
    long_prefix: bool = False  # Keep the tools and system prompt cached for an hour, not five minutes.
    cache_conversation: bool = True  # A conversation of one call would never read what it wrote.
    effort: Effort | None = None  # How much Claude thinks and writes. Other providers keep their defaults.
    progress: StreamProgress = field(default_factory=StreamProgress, compare=False, repr=False)


@dataclass(frozen=True)
class Response:
    message: Json  # It holds the calls in `calls` and no others, and is to be sent back unchanged.
    text: str  # This leaves out the narration between hosted tools.
    calls: list[ToolCall]  # If `stop` is "max_tokens", the last is unfinished and must not be run.
    stop: Stop
    detail: str = ""  # This says why the model refused.
    cost: float = 0.0
    input_tokens: int = 0  # Cached tokens count, and each step of a hosted tool counts the prompt again.
    cached_tokens: int = 0  # These are the input tokens that Claude read from its prompt cache.
    output_tokens: int = 0
    sources: list[Source] = field(default_factory=list)
    file_ids: list[str] = field(default_factory=list)
    container: str | None = None  # The next call should ask for this container.
    conversation_tokens: int = 0  # This is the size of the prompt and the reply together.
    used_hosted_tools: bool = False
    cut_field: str = ""  # The text field of the last call in which `max_tokens` was reached.
    request_id: str | None = None
    # What the client had to tell the model after the request's messages. It belongs before `message`.
    added_notice: str = ""


class Prices(Protocol):
    """What a provider's models cost and hold. Each method raises LookupError for a model with no price."""

    def worst_cost(self, model: str, input_tokens: int, max_tokens: int) -> float:
        """The most a call can cost, but for server tools and `long_prefix`."""

    def context_window(self, model: str) -> int: ...


class Provider(Protocol):
    @property
    def prices(self) -> Prices: ...

    def user_messages(self, results: Sequence[ToolResult], parts: Sequence[ContentPart]) -> list[Json]:
        """The messages that answer the last calls and then say `parts`."""

    async def call(self, request: ModelRequest, on_start: Callable[[], None]) -> Response:
        """Make one streamed attempt, or raise ModelError. `on_start` is called at its first event."""

    async def upload(self, name: str, data: bytes) -> str:
        """Store a file for a `ContainerUpload` part, and return its id."""

    async def download(self, file_id: str) -> tuple[str, bytes]:
        """Fetch a file that code made, and delete the provider's copy. The model chose the name."""

    async def close(self) -> None: ...
