"""The first half of a step, in one transaction: decide on the next call, and reserve its cost."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from cordbot.agent import caching, context
from cordbot.agent.prefixes import Prefix, Prefixes
from cordbot.agent.prompts import quoted, render
from cordbot.agent.tiers import COMMAND, Model, Tiers, split_name
from cordbot.agent.tools import HostedTools, Toolbox
from cordbot.engine.engine import Command, Engine
from cordbot.models import Media, Part, Request, Text, ToolResult, Upload
from cordbot.store import conversations, files
from cordbot.tree import budget, steps
from cordbot.tree.model import Call, Conversation, Job, Node, Run

FIRST_MAX_TOKENS = 8_192
# Fewer bytes than any language has to a token, so that a reservation covers the call.
BYTES_PER_TOKEN = 2
TOKENS_AROUND_RESULT = 50
COMPACT_AT = 0.75
LONG_CACHE_SURCHARGE = 0.6  # An hour's write costs that much more than five minutes'.
# Bytes of material and tokens of reply, for a final answer on what money is left.
LAST_CALL_SIZES = (64_000, 8_192), (32_000, 4_096), (16_000, 4_096), (8_000, 2_048), (2_000, 2_048)

Purpose = Literal["turn", "briefing", "summary"]


@dataclass(frozen=True)
class ModelCall:
    purpose: Purpose
    run: Run
    model: Model
    request: Request
    # A key for each cached beginning that it may have in common with other calls, shortest first.
    shared_prefix: tuple[Hashable, ...] = ()


@dataclass(frozen=True)
class OutsideCalls:
    run: Run
    calls: list[Call]


@dataclass(frozen=True)
class HandOff:
    """The node's tier is an outside agent, which works the rest of this step."""

    command: str


@dataclass(frozen=True)
class Preparer:
    engine: Engine
    tiers: Tiers
    toolbox: Toolbox
    hosted: HostedTools
    prefixes: Prefixes
    pace: caching.Pace = field(default_factory=caching.Pace)

    def prepare(self, command: Command, job: Job) -> ModelCall | OutsideCalls | HandOff | None:
        tree = command.tree
        node = steps.claim(tree, job)
        if node is None:
            return None
        if any(call.status != "done" for call in node.calls):
            return OutsideCalls(replace(tree.run), steps.start_outside_calls(tree, node))
        if steps.out_of_turns(tree, node):
            return None
        needs_briefing = node.context_query and node.briefing is None
        provider, name = split_name(
            node.conversation.model if node.conversation else self.tiers.names[node.tier]
        )
        if provider == COMMAND and not needs_briefing:
            return HandOff(name)
        call, tokens = self._briefing(command, node) if needs_briefing else self._turn(command, node)
        daily = self.engine.daily_room(command)
        if tree.run.wrapping_up:
            money = min(budget.room(tree), max(daily.at_best, tree.run.beyond_daily_until - tree.run.spent))
            must_trim = call.purpose == "summary" or _worst_cost(call, tokens) > money
            if must_trim and self._trim_to(money, command, node, call.model):
                call, tokens = self._turn(command, node)
        return call if budget.reserve(tree, node, _worst_cost(call, tokens), daily) else None

    def restart(self, command: Command, node: Node, model: Model, parts: Sequence[Part]) -> None:
        """Go on in a new conversation that begins with `parts`."""
        talk, prefix = node.conversation, self.current_prefix(command, model)
        assert talk
        fresh = replace(talk, prefix=prefix.digest, first=talk.length, tokens=prefix.size // BYTES_PER_TOKEN)
        command.tree.change(
            node, conversation=replace(fresh, overflowed=False, unfinished=False, text_so_far="")
        )
        append_user(command, node, model, [], parts)

    def current_prefix(self, command: Command, model: Model) -> Prefix:
        run = command.tree.run
        hosted = [tool for tool in self.hosted(run) if model.is_claude and tool["name"] not in run.tools_off]
        offered = {None, *(tool["name"] for tool in hosted)}
        own = [tool.definition for tool in self.toolbox(run) if tool.serves in offered]
        return self.prefixes.current(command.transaction, [*own, *hosted])

    def _turn(self, command: Command, node: Node) -> tuple[ModelCall, int]:
        tree = command.tree
        messages = conversations.load(command.connection, tree.run.id, node)
        results: list[ToolResult] = []
        is_lone_turn = caching.wakes_for_one_turn(tree, node)
        model = self.tiers.model(
            node.conversation.model if node.conversation else self.tiers.names[node.tier]
        )
        window = model.provider.context_window(model.id)
        room = context.room_within(window)
        if node.conversation is None:
            prefix = self.current_prefix(command, model)
            begun = Conversation(self.tiers.names[node.tier], prefix.digest, max_tokens=FIRST_MAX_TOKENS)
            tree.change(node, conversation=replace(begun, tokens=prefix.size // BYTES_PER_TOKEN))
            parts = [*context.opening(tree, node, room), Text(context.take_update(tree, node, room))]
        else:
            prefix = self.prefixes.stored(command.transaction, node.conversation.prefix)
            results, parts = reply(command, node, messages[-1]["role"] == "assistant", room)
        messages += append_user(command, node, model, results, parts)
        talk = node.conversation
        assert talk
        if len(messages) > 2 and (talk.overflowed or talk.tokens > COMPACT_AT * window):
            # What the model has answered did fit its window, so none of it need be left out.
            text = render("summary_request", context.transcript(context.split_at_last_reply(messages)[0]))
            call, tokens = _aside("summary", tree.run, model, text, talk.max_tokens)
            return call, min(tokens, talk.tokens)
        request = Request(
            model.id,
            prefix.system,
            prefix.tools,
            messages,
            talk.max_tokens,
            container=talk.container,
            long_prefix=model.is_claude and self.pace.keeps_long((talk.model, prefix.digest), tree.now),
            cache_conversation=len(messages) > 1 and not is_lone_turn,
        )
        ends = [0, *(at for at, part in enumerate(parts, start=1) if part.cache)]
        keys = tuple(hash((talk.model, prefix.digest, *(part.text for part in parts[:end]))) for end in ends)
        surcharge = int(request.long_prefix * LONG_CACHE_SURCHARGE * prefix.size / BYTES_PER_TOKEN)
        return ModelCall("turn", replace(tree.run), model, request, keys), talk.tokens + surcharge

    def _trim_to(self, money: float, command: Command, root: Node, model: Model) -> bool:
        """Give the root the largest fresh conversation that the money pays for, if there is one."""
        tree, window = command.tree, model.provider.context_window(model.id)
        messages = conversations.load(command.connection, tree.run.id, root)
        prefix = int((1 + LONG_CACHE_SURCHARGE) * self.current_prefix(command, model).size / BYTES_PER_TOKEN)
        for room, max_tokens in LAST_CALL_SIZES:
            parts = context.last_orders(tree, messages, min(room, window // 4))
            if model.provider.worst_cost(model.id, prefix + 1 + _most_tokens(parts), max_tokens) <= money:
                assert root.conversation
                tree.change(root, conversation=replace(root.conversation, max_tokens=max_tokens))
                self.restart(command, root, model, parts)
                return True
        return False

    def _briefing(self, command: Command, node: Node) -> tuple[ModelCall, int]:
        tree, model = command.tree, self.tiers.model(self.tiers.names["fast"])
        parents = conversations.load(command.connection, tree.run.id, tree.ancestors(node)[0])
        transcript = context.transcript(
            parents, most=int(COMPACT_AT * model.provider.context_window(model.id) * BYTES_PER_TOKEN)
        )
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
        return [], [Text(context.take_update(command.tree, node, room) or "Go on." * must_speak)]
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


def _aside(
    purpose: Purpose, run: Run, model: Model, text: str, max_tokens: int = FIRST_MAX_TOKENS
) -> tuple[ModelCall, int]:
    """A call on the node's behalf that is no part of its conversation."""
    messages = model.provider.user_messages([], [Text(text)])
    system = "You condense transcripts faithfully."
    request = Request(model.id, system, [], messages, max_tokens, cache_conversation=False)
    return ModelCall(purpose, replace(run), model, request), _most_tokens([Text(system + text)])


def _worst_cost(call: ModelCall, tokens: int) -> float:
    return call.model.provider.worst_cost(call.model.id, tokens, call.request.max_tokens)


def _most_tokens(parts: Sequence[Part]) -> int:
    return sum(len(part.text.encode()) for part in parts if isinstance(part, Text)) // BYTES_PER_TOKEN
