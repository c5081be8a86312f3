"""A request as scripts and tests read it, the same in both dialects."""

from dataclasses import dataclass, field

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
    tools: list[str] = field(repr=False)  # Their names.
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
