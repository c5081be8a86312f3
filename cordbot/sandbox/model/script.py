"""What a script is given, the same in both dialects, and the replies and faults that it can answer with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from cordbot.sandbox.model.billing import Usage
from cordbot.sandbox.model.wire import Json, blocks_of


@dataclass(frozen=True)
class SeenResult:
    name: str
    text: str
    is_error: bool


@dataclass
class ModelRequest:
    body: Json = field(repr=False)  # As it was sent.
    messages: list[Json] = field(repr=False)  # In Anthropic's form, whichever dialect was spoken.
    system: str = field(repr=False)
    tools: list[str] = field(repr=False)  # Their names, deferred or not.
    usage: Usage = field(default_factory=Usage)
    dollars: float = 0.0
    finished: bool = False  # The whole reply was sent.

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def turn(self) -> int:
        return sum(message["role"] == "assistant" for message in self.messages)

    @property
    def first_text(self) -> str:
        return text_of(self._user_turns()[0])

    @property
    def last_text(self) -> str:
        return text_of(self._user_turns()[-1])

    @property
    def text(self) -> str:
        return "\n".join(text_of(message["content"]) for message in self.messages)

    @property
    def tool_results(self) -> list[SeenResult]:
        if self.messages[-1]["role"] == "assistant":
            return []
        names = {block["id"]: block["name"] for block in self.blocks("tool_use")}
        return [
            SeenResult(names[block["tool_use_id"]], text_of([block]), block.get("is_error", False))
            for block in self._user_turns()[-1]
            if block["type"] == "tool_result"
        ]

    def blocks(self, kind: str) -> list[Json]:
        """Every block of one type, such as "image" or "container_upload", those in tool results included."""
        found = []
        for message in self.messages:
            for block in blocks_of(message["content"]):
                inner = blocks_of(block.get("content", [])) if block["type"] == "tool_result" else []
                found += [each for each in (block, *inner) if each["type"] == kind]
        return found

    def _user_turns(self) -> list[list[Json]]:
        return [blocks for role, blocks, _ in turns_of(self.messages) if role == "user"]


def turns_of(messages: list[Json]) -> list[tuple[str, list[Json], str]]:
    """Role, blocks and path of each turn. Consecutive messages of one role are one turn."""
    turns: list[tuple[str, list[Json], str]] = []
    for index, message in enumerate(messages):
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], [], f"messages.{index}"))
        turns[-1][1].extend(blocks_of(message["content"]))
    return turns


def text_of(content: str | list[Json]) -> str:
    return "\n".join(
        block["text"] if block["type"] == "text" else text_of(block.get("content", ""))
        for block in blocks_of(content)
        if block["type"] in ("text", "tool_result")
    )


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


@dataclass(frozen=True)
class FindTools:
    """A tool search. A reply that calls a deferred tool without one is given one, as a model would need."""

    pattern: str
    limit: int = 5


ServerTool = Search | Fetch | Code | FindTools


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
