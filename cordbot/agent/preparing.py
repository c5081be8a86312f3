"""The first half of a step, in one transaction: decide on the next call, and reserve its cost."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cordbot.agent import context
from cordbot.agent.prefixes import Prefixes
from cordbot.agent.prompts import quoted, render
from cordbot.agent.tiers import Model, Tiers
from cordbot.agent.tools import Toolbox
from cordbot.engine.engine import Command, Engine
from cordbot.models import Media, Part, Request, Text, ToolResult
from cordbot.store import conversations, files
from cordbot.tree import budget, steps
from cordbot.tree.model import Call, Conversation, Job, Node, Run

FIRST_MAX_TOKENS = 8_192
# Fewer bytes than any language has to a token, so that a reservation covers the call.
BYTES_PER_TOKEN = 2
MEDIA_BYTES_PER_TOKEN = 25
IMAGE_TOKENS = 5_000
COMPACT_AT = 0.75

Purpose = Literal["turn", "briefing", "summary"]


@dataclass(frozen=True)
class ModelCall:
    purpose: Purpose
    run: Run
    model: Model
    request: Request
    # Equal for calls that begin with the same cached text.
    shared_prefix: Hashable = None


@dataclass(frozen=True)
class OutsideCalls:
    run: Run
    calls: list[Call]


@dataclass(frozen=True)
class Preparer:
    engine: Engine
    tiers: Tiers
    toolbox: Toolbox
    prefixes: Prefixes

    def prepare(self, command: Command, job: Job) -> ModelCall | OutsideCalls | None:
        tree = command.tree
        node = steps.claim(tree, job)
        if node is None:
            return None
        if any(call.status != "done" for call in node.calls):
            return OutsideCalls(replace(tree.run), steps.start_outside_calls(tree, node))
        if steps.out_of_turns(tree, node):
            return None
        needs_briefing = node.context_query and node.briefing is None
        call, tokens = self._briefing(command, node) if needs_briefing else self._turn(command, node)
        worst = call.model.provider.worst_cost(call.model.id, tokens, call.request.max_tokens)
        return call if budget.reserve(tree, node, worst, self.engine.daily_room(command)) else None

    def _turn(self, command: Command, node: Node) -> tuple[ModelCall, int]:
        tree = command.tree
        messages = conversations.load(command.connection, tree.run.id, node)
        results: list[ToolResult] = []
        if node.conversation is None:
            tools = [tool.definition for tool in self.toolbox(tree.run)]
            prefix = self.prefixes.current(command.transaction, tools)
            begun = Conversation(self.tiers.names[node.tier], prefix.digest, max_tokens=FIRST_MAX_TOKENS)
            tree.change(node, conversation=replace(begun, tokens=prefix.size // BYTES_PER_TOKEN))
            parts = [*context.opening(tree, node), Text(context.take_update(tree, node))]
        else:
            prefix = self.prefixes.stored(command.transaction, node.conversation.prefix)
            results, parts = _reply(command, node, must_speak=messages[-1]["role"] == "assistant")
        assert node.conversation
        model = self.tiers.model(node.conversation.model)
        messages += append_user(command, node, model, results, parts)
        talk = node.conversation
        window = model.provider.context_window(model.id)
        if len(messages) > 2 and (talk.overflowed or talk.tokens > COMPACT_AT * window):
            request = render("summary_request", context.transcript(messages, most=window))
            return _aside("summary", tree.run, model, request)
        request_ = Request(
            model.id,
            prefix.system,
            prefix.tools,
            messages,
            talk.max_tokens,
            container=talk.container,
            cache_conversation=len(messages) > 1,
        )
        shared = [part.text for at, part in enumerate(parts) if any(later.cache for later in parts[at:])]
        key = hash((talk.model, prefix.digest, *shared))
        return ModelCall("turn", replace(tree.run), model, request_, key), talk.tokens

    def _briefing(self, command: Command, node: Node) -> tuple[ModelCall, int]:
        tree, model = command.tree, self.tiers.model(self.tiers.names["fast"])
        parents = conversations.load(command.connection, tree.run.id, tree.ancestors(node)[0])
        transcript = context.transcript(parents, most=model.provider.context_window(model.id))
        return _aside("briefing", tree.run, model, render("briefing_request", transcript, node))


def append_user(
    command: Command, node: Node, model: Model, results: Sequence[ToolResult], parts: Sequence[Part]
) -> list[conversations.Message]:
    talk = node.conversation
    assert talk
    added = model.provider.user_messages(results, parts)
    if added:
        conversations.append(command.connection, command.tree.run.id, node, talk.length, added)
        tokens = _most_tokens([*(part for result in results for part in result.content), *parts])
        talk = replace(talk, length=talk.length + len(added), tokens=talk.tokens + tokens + 50 * len(results))
        command.tree.change(node, conversation=talk, calls=())
    return added


def _reply(command: Command, node: Node, must_speak: bool) -> tuple[list[ToolResult], list[Text]]:
    """The outputs of the agent's last calls, with its news inside one of them, or else just its news."""
    assert node.conversation
    if not node.calls:
        if node.conversation.unfinished:
            return [], []
        return [], [Text(context.take_update(command.tree, node) or "Go on." * must_speak)]
    carrier = (node.wait and node.wait.call_id) or node.calls[-1].id
    update = context.take_update(command.tree, node)
    results = []
    for call in node.calls:
        stored = (files.load(command.connection, command.tree.run.id, name) for name in call.files)
        content: list[Part] = [Text(quoted(call.output)), Text(update if call.id == carrier else "")]
        content += [Media(file.media_type, file.data, file.name) for file in stored if file]
        results.append(ToolResult(call.id, content, call.is_error))
    return results, []


def _aside(purpose: Purpose, run: Run, model: Model, text: str) -> tuple[ModelCall, int]:
    """A call on the node's behalf that is no part of its conversation."""
    messages = model.provider.user_messages([], [Text(text)])
    system = "You condense transcripts faithfully."
    request = Request(model.id, system, [], messages, FIRST_MAX_TOKENS, cache_conversation=False)
    return ModelCall(purpose, replace(run), model, request), _most_tokens([Text(system + text)])


def _most_tokens(parts: Sequence[Part]) -> int:
    texts = sum(len(part.text.encode()) for part in parts if isinstance(part, Text)) // BYTES_PER_TOKEN
    media = (
        max(IMAGE_TOKENS, len(part.data) // MEDIA_BYTES_PER_TOKEN)
        for part in parts
        if isinstance(part, Media)
    )
    return texts + sum(media)
