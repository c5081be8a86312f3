"""Adds to an agent's stored conversation, and keeps count of its size."""

from collections.abc import Sequence
from dataclasses import replace

from cordbot.agent import context
from cordbot.agent.prefixes import Prefix
from cordbot.agent.prompts import quoted
from cordbot.agent.tiers import Model
from cordbot.engine.engine import Command
from cordbot.models import Media, Part, Response, Text, ToolResult, Upload
from cordbot.store import conversations, files
from cordbot.tree.model import Node

# Fewer bytes than any language has to a token, so that a reservation covers the call.
BYTES_PER_TOKEN = 2
TOKENS_AROUND_RESULT = 50


def append_user(
    command: Command, node: Node, model: Model, results: Sequence[ToolResult], parts: Sequence[Part]
) -> list[conversations.Message]:
    talk = node.conversation
    assert talk
    added = model.provider.user_messages(results, parts)
    if added:
        conversations.append(command.connection, command.tree.run.id, node, talk.length, added)
        tokens = most_tokens([*(part for result in results for part in result.content), *parts])
        tokens += sum(call.shown_tokens + TOKENS_AROUND_RESULT for call in node.calls)
        talk = replace(talk, length=talk.length + len(added), tokens=talk.tokens + tokens)
        command.tree.change(node, conversation=talk, calls=())
    return added


def reply(
    command: Command, node: Node, must_speak: bool, room: int = context.ROOM_FOR_RESULTS
) -> tuple[list[ToolResult], list[Text]]:
    """The outputs of the agent's last calls, with its news inside one of them, or else just its news."""
    assert node.conversation
    if not node.calls:
        if node.conversation.unfinished:
            return [], []
        update = context.take_update(command.tree, node, room)
        return [], [Text("Go on." if must_speak and not update else update)]
    carrier = (node.wait and node.wait.call_id) or node.calls[-1].id
    update = context.take_update(command.tree, node, room)
    results = []
    for call in node.calls:
        stored = (files.load(command.connection, command.tree.run.id, name) for name in call.files)
        content: list[Part] = [Text(quoted(call.output)), Text(update if call.id == carrier else "")]
        content += [Media(file.media_type, file.data, file.name) for file in stored if file]
        content += map(Upload, call.uploads)
        results.append(ToolResult(call.id, content, call.is_error))
    return results, []


def append_response(command: Command, node: Node, response: Response) -> str:
    """Returns the text of the whole turn, which the API may have paused along the way."""
    talk = node.conversation
    assert talk
    text = "\n\n".join(filter(None, (talk.text_so_far, response.text)))
    conversations.append(command.connection, command.tree.run.id, node, talk.length, [response.message])
    command.tree.change(
        node,
        sources=tuple(dict.fromkeys((*node.sources, *response.sources))),
        conversation=replace(
            talk,
            length=talk.length + 1,
            tokens=response.conversation_tokens,
            container=response.container,
            unfinished=response.stop == "pause",
            text_so_far=text if response.stop == "pause" else "",
        ),
    )
    return text


def restart(command: Command, node: Node, model: Model, prefix: Prefix, parts: Sequence[Part]) -> None:
    """Go on in a new conversation that begins with `parts`."""
    talk = node.conversation
    assert talk
    fresh = replace(talk, prefix=prefix.digest, first=talk.length, tokens=prefix.size // BYTES_PER_TOKEN)
    command.tree.change(node, conversation=replace(fresh, overflowed=False, unfinished=False, text_so_far=""))
    append_user(command, node, model, [], parts)


def most_tokens(parts: Sequence[Part]) -> int:
    return sum(len(part.text.encode()) for part in parts if isinstance(part, Text)) // BYTES_PER_TOKEN
