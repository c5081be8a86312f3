"""Adds to an agent's stored conversation, and keeps count of its size."""

from collections.abc import Sequence
from dataclasses import replace

from cordbot.agent import agent_messages, conversation_text
from cordbot.agent.prompt_cache import Prefix
from cordbot.agent.prompts import quoted, render
from cordbot.agent.providers import ContainerUpload, ContentPart, Media, Response, Text, ToolResult
from cordbot.agent.providers.tiers import Model
from cordbot.engine.engine import Command
from cordbot.store import conversations, files
from cordbot.tree.model import AgentNode

# No language has fewer bytes to a token than this, so that a reservation covers the call.
BYTES_PER_TOKEN = 2
TOKENS_AROUND_RESULT = 50
RESULT = "complete.result"
OPENING = 200  # A text that was begun again is recognised by this many first characters.


def append_user(
    command: Command,
    node: AgentNode,
    model: Model,
    results: Sequence[ToolResult],
    parts: Sequence[ContentPart],
) -> list[conversations.ModelMessage]:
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
    command: Command, node: AgentNode, must_speak: bool, room: int = agent_messages.ROOM_FOR_RESULTS
) -> tuple[list[ToolResult], list[Text]]:
    """The outputs of the agent's last calls, with its news inside one of them, or else just its news."""
    assert node.conversation
    if not node.calls:
        if node.conversation.unfinished:
            return [], []
        if node.conversation.text_so_far:
            return [], [Text(render("cut_reply"))]
        update = agent_messages.take_update(command.tree, node, room)
        return [], [Text("Go on." if must_speak and not update else update)]
    carrier = (node.wait and node.wait.call_id) or node.calls[-1].id
    update = agent_messages.take_update(command.tree, node, room)
    results = []
    for call in node.calls:
        stored = (files.load(command.connection, command.tree.run.id, name) for name in call.files)
        content: list[ContentPart] = [Text(quoted(call.output)), Text(update if call.id == carrier else "")]
        content += [Media(file.media_type, file.data, file.name) for file in stored if file]
        content += map(ContainerUpload, call.uploads)
        results.append(ToolResult(call.id, content, call.is_error))
    return results, []


def rejoined(node: AgentNode, response: Response) -> Response:
    """The response, with what was written before a pause or a cut put back in front of it."""
    talk = node.conversation
    assert talk
    if not (kept := talk.text_so_far):
        return response
    if talk.unfinished:
        return replace(response, text="\n\n".join(filter(None, (kept, response.text))))
    # A result that was begun as plain text may be ended in a call, and the other way round.
    if not response.calls:
        is_same_text = talk.cut_in in ("", RESULT)
        return replace(response, text=joined(kept, response.text)) if is_same_text else response
    if not talk.cut_in and (response.text.strip() or node.returns != "text"):
        return response
    tool, _, field = (talk.cut_in or RESULT).partition(".")
    calls = list(response.calls)
    for at, call in enumerate(calls):
        if call.name == tool and isinstance(rest := call.input.get(field), str):
            calls[at] = replace(call, input=call.input | {field: joined(kept, rest)})
            break
    return replace(response, calls=calls)


def joined(kept: str, rest: str) -> str:
    began_again = rest.startswith(opening := kept[:OPENING]) and kept.find(opening, 1) < 0
    return rest if began_again and len(opening) == OPENING else kept + rest


def unfinished_text(response: Response) -> tuple[str, str]:
    """The text that the next response will go on with, and the `tool.field` that it is in, if any."""
    if response.stop not in ("pause", "max_tokens"):
        return "", ""
    if not response.calls:
        return response.text, ""
    last, field = response.calls[-1], response.cut_field
    return (last.input[field], f"{last.name}.{field}") if field else ("", "")


def append_response(command: Command, node: AgentNode, response: Response) -> None:
    talk = node.conversation
    assert talk
    text_so_far, cut_in = unfinished_text(response)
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
            text_so_far=text_so_far,
            cut_in=cut_in,
        ),
    )


def restart(
    command: Command, node: AgentNode, model: Model, prefix: Prefix, parts: Sequence[ContentPart]
) -> None:
    """Go on in a new conversation that begins with `parts`."""
    talk = node.conversation
    assert talk
    tokens = prefix.size // BYTES_PER_TOKEN
    if any(isinstance(part, Media) for part in parts):
        tokens += min(talk.tokens, conversation_text.MAX_TURN_TOKENS)
    fresh = replace(talk, prefix=prefix.digest, first=talk.length, tokens=tokens, summary_so_far="")
    command.tree.change(node, conversation=replace(fresh, overflowed=False, unfinished=False, text_so_far=""))
    append_user(command, node, model, [], parts)


def most_tokens(parts: Sequence[ContentPart]) -> int:
    return sum(len(part.text.encode()) for part in parts if isinstance(part, Text)) // BYTES_PER_TOKEN
