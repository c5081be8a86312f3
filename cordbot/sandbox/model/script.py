"""What a script can answer with: a reply, the server tools it uses, or a fault."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Call:
    """A call to one of the client's tools."""

    name: str
    input: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    url: str
    title: str
    text: str = "An excerpt of the page."


@dataclass(frozen=True)
class Search:
    """A web search. The reply's text cites every page it finds."""

    query: str
    pages: Sequence[Page] = ()
    error: str | None = None


@dataclass(frozen=True)
class Fetch:
    """A web fetch. It fails unless a user message or a tool result already holds the URL."""

    url: str
    text: str = "The text of the page."
    title: str = "A page"
    error: str | None = None


@dataclass(frozen=True)
class Code:
    """A command in the container. Nothing is run: the script says what it prints and leaves behind."""

    command: str
    stdout: str = ""
    files: Mapping[str, bytes] = field(default_factory=dict)
    error: str | None = None


ServerTool = Search | Fetch | Code


@dataclass(frozen=True)
class Reply:
    """One response, in the order thinking, server tools, text, calls."""

    text: str = ""
    calls: Sequence[Call] = ()
    stop_reason: str | None = None  # By default tool_use if there are calls, else end_turn.
    thinking: bool | str = True  # True is a signed block with no visible text.
    delay: float = 0  # Seconds from the first event to the last. To be slow to start, sleep in the script.
    deltas: int | None = None  # How many pieces the text comes in; by default one per 20 characters.
    server: Sequence[ServerTool | str] = ()  # A string is narration between the tools.
    defer: bool = False  # The last server tool's result opens the next response, as after pause_turn.


@dataclass(frozen=True)
class Fault:
    """An HTTP error, such as `Fault(529)` or `Fault(429, retry_after=2)`, or a stream that breaks."""

    status: int = 500
    type: str | None = None  # By default the one that goes with the status.
    message: str | None = None
    code: str | None = None
    retry_after: float | None = None
    breaks: Literal["error_event", "cut", "reset", "stall", "no_events"] | None = None
    reply: Reply = Reply("This reply will not be finished.")  # Breaks half way through its last block.

    @classmethod
    def no_credit(cls) -> Self:
        return cls(400, message="Your credit balance is too low to access the Anthropic API.")

    @classmethod
    def spend_cap(cls) -> Self:
        return cls(429, message="The monthly spend limit was reached.", code="enforced_spend_limit_reached")

    @classmethod
    def own_spend_limit(cls) -> Self:
        return cls(400, message="You have reached your specified API usage limits.")

    @classmethod
    def error_event(cls, reply: Reply | None = None, status: int = 529) -> Self:
        return cls(status, breaks="error_event", reply=reply or cls.reply)

    @classmethod
    def cut(cls, reply: Reply | None = None) -> Self:
        """The body ends cleanly but early: in mid tool input, if the reply has a call."""
        return cls(breaks="cut", reply=reply or cls.reply)

    @classmethod
    def reset(cls, reply: Reply | None = None) -> Self:
        return cls(breaks="reset", reply=reply or cls.reply)

    @classmethod
    def stall(cls, reply: Reply | None = None) -> Self:
        return cls(breaks="stall", reply=reply or cls.reply)

    @classmethod
    def no_events(cls) -> Self:
        return cls(breaks="no_events")
