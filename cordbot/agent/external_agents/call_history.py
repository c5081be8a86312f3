"""What an outside agent called and was told. It remembers nothing between starts, so it is shown this."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from cordbot.agent import agent_messages, conversation_text
from cordbot.agent.prompts import quoted
from cordbot.engine.engine import Command
from cordbot.store import conversations
from cordbot.tree.model import AgentNode
from cordbot.tree.result_validation import as_text
from cordbot.tree.turn import Requested

MAX_CHARACTERS = 400_000
Entry = conversations.ModelMessage


def told(text: str) -> Entry:
    return {"role": "user", "content": text}


def called(call: Requested, **facts: Any) -> Entry:
    return {"role": "assistant", "content": quoted(f"{call.name}({as_text(call.input)})"), **facts}


def replied(text: str) -> Entry:
    return {"role": "assistant", "content": quoted(text), "ended_turn": True}


def add(command: Command, node: AgentNode, *entries: Entry) -> None:
    talk = node.conversation
    assert talk
    conversations.append(command.connection, command.tree.run.id, node, talk.length, entries)
    command.tree.change(node, conversation=replace(talk, length=talk.length + len(entries)))


def task(command: Command, node: AgentNode) -> str:
    return "\n".join(part.text for part in agent_messages.opening(command.tree, node))


def prompt(command: Command, node: AgentNode) -> str:
    """Return the agent's task, followed by all that has happened since."""
    entries = [entry for entry in _load(command, node)[1:] if entry["content"]]
    if not entries:
        return task(command, node)
    transcript = conversation_text.transcript(entries, MAX_CHARACTERS)
    return (
        f"{task(command, node)}\n<transcript>\n{transcript}\n</transcript>\n"
        "That is your work on this task so far. Do not repeat those calls: go on from there."
    )


def created_in_unfinished_turn(command: Command, node: AgentNode) -> list[dict[str, Any]]:
    """The calls that made children, with their outputs, in a turn that a crash cut short."""
    unfinished = takewhile(lambda entry: not entry.get("ended_turn"), reversed(_load(command, node)))
    return [entry["created"] for entry in unfinished if "created" in entry][::-1]


def _load(command: Command, node: AgentNode) -> list[Entry]:
    return conversations.load(command.connection, command.tree.run.id, node)
