"""The second half of a step, in one transaction: the response, its cost and the tree changes it makes."""

from collections.abc import Sequence
from dataclasses import replace

from cordbot.agent import context
from cordbot.agent.preparing import ModelCall, append_user
from cordbot.agent.prompts import render
from cordbot.agent.reading import PAGE
from cordbot.agent.tools import Output
from cordbot.engine.engine import Command
from cordbot.engine.starting import add_file
from cordbot.models import Response, Text
from cordbot.store import conversations
from cordbot.tree import lifecycle, steps, turn
from cordbot.tree.model import Job, Node, Refused, Source
from cordbot.tree.tree import Tree

MOST_MAX_TOKENS = 64_000


def save_response(
    command: Command,
    job: Job,
    call: ModelCall,
    response: Response,
    requested: Sequence[turn.Requested],
    around: turn.Surroundings,
) -> None:
    tree = command.tree
    node = steps.owner_of(tree, job)
    if node is None:
        return
    lifecycle.charge(tree, node, response.cost)
    steps.model_answered(tree)
    tree.change(node, ticket=None)
    if response.stop == "refusal":
        steps.give_up(tree, node, f"The model declined to do this. {response.detail}".strip())
    elif call.purpose == "briefing":
        tree.change(
            node, briefing=response.text + "\n[This extract was cut short.]" * (response.stop != "done")
        )
    elif call.purpose == "summary":
        _restart_from_summary(command, node, call, response.text)
    elif response.stop == "max_tokens":
        _allow_more_tokens(tree, node)
    elif response.stop == "context_full":
        overflow(tree, node, call)
    else:
        _append_response(command, node, response)
        if response.stop == "pause":
            tree.change(node, turns=node.turns + 1)
        else:
            turn.apply(tree, node, response.text, requested, around)


def overflow(tree: Tree, node: Node, call: ModelCall) -> None:
    if call.purpose == "turn" and node.conversation and len(call.request.messages) > 2:
        tree.change(node, ticket=None, conversation=replace(node.conversation, overflowed=True))
    else:
        steps.give_up(tree, node, "What it was given is too large for the model. Give it less at a time.")


def save_output(command: Command, job: Job, call_id: str, output: Output) -> None:
    tree = command.tree
    node = steps.owner_of(tree, job)
    if node is None:
        return
    lines = [output.text]
    for file in output.produced:
        try:
            name = add_file(command, file)
        except Refused as refusal:
            lines.append(str(refusal))
        else:
            tree.change(node, files=(*node.files, name))
            lines.append(f"Saved as the file {name}.")
    steps.update_call(
        tree,
        node,
        call_id,
        status="done",
        output="\n".join(lines),
        is_error=output.is_error,
        files=output.shown,
    )


def _append_response(command: Command, node: Node, response: Response) -> None:
    talk = node.conversation
    assert talk
    # A provider refuses an empty message in the middle of a conversation.
    added = [response.message] if response.message.get("content") or response.calls else []
    if added:
        conversations.append(command.connection, command.tree.run.id, node, talk.length, added)
    cited = (Source(source.url, source.title) for source in response.sources)
    command.tree.change(
        node,
        sources=tuple(dict.fromkeys((*node.sources, *cited))),
        conversation=replace(
            talk,
            length=talk.length + len(added),
            tokens=response.input_tokens + response.output_tokens,
            container=response.container or talk.container,
            unfinished=response.stop == "pause",
        ),
    )


def _allow_more_tokens(tree: Tree, node: Node) -> None:
    talk = node.conversation
    assert talk
    if talk.max_tokens >= MOST_MAX_TOKENS:
        steps.give_up(
            tree, node, f"Its reply was longer than {MOST_MAX_TOKENS:,} tokens. Ask for less at a time."
        )
    else:
        tree.change(node, conversation=replace(talk, max_tokens=min(4 * talk.max_tokens, MOST_MAX_TOKENS)))


def _restart_from_summary(command: Command, node: Node, call: ModelCall, summary: str) -> None:
    tree, talk = command.tree, node.conversation
    assert talk
    latest = context.transcript(conversations.load(command.connection, tree.run.id, node)[-1:], most=PAGE)
    prefix_size = len(conversations.load_prefix(command.connection, talk.prefix))
    fresh = replace(talk, first=talk.length, tokens=prefix_size // 2, overflowed=False, unfinished=False)
    tree.change(node, conversation=fresh)
    parts = [*context.opening(tree, node), Text(render("resumption", summary, latest))]
    append_user(command, node, call.model, [], parts)
