"""The second half of a step, in one transaction: the response, its cost and the tree changes it makes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cordbot.agent import agent_messages, conversation, conversation_text
from cordbot.agent.preparing import MAX_REPLY_TOKENS, ModelCall, Preparer
from cordbot.agent.prompts import render
from cordbot.agent.providers import ModelError, Response, Text
from cordbot.agent.retries import NextAction
from cordbot.agent.tools.hosted import TOOL_SEARCH
from cordbot.agent.tools.tool import Output
from cordbot.engine.engine import Command
from cordbot.engine.starting import add_file
from cordbot.errors import Refused
from cordbot.records import File
from cordbot.store import conversations, files
from cordbot.tree import accounts, budget, file_coverage, lifecycle, outages, outside_calls, steps, turn
from cordbot.tree.model import AgentNode, Reading
from cordbot.tree.tree import Tree

MAX_JOINED_CHARACTERS = 500_000
CUT_ENDING = 8_000  # Characters of a cut reply that its agent sees again after a summary.
CUT_SHORT = "\n\n[This answer was cut short, because the run was being wrapped up.]"


@dataclass(frozen=True)
class Received:
    """A response, with everything that had to be looked up or fetched before it could be saved."""

    response: Response
    asked_at: float
    requested: Sequence[turn.Requested]
    around: turn.TurnContext
    produced: Sequence[File] = ()
    notices: Sequence[str] = ()


def save_response(
    command: Command, node: AgentNode, preparer: Preparer, call: ModelCall, received: Received
) -> None:
    tree, response = command.tree, received.response
    lifecycle.charge(tree, node, response.cost)
    outages.model_answered(tree, node, received.asked_at)
    tree.change(node, ticket=None)
    if response.stop == "refusal":
        steps.give_up(tree, node, f"The model declined to do this. {response.detail}".strip())
    elif call.purpose == "briefing":
        cut = "" if response.stop == "done" else "\n[This extract was cut short.]"
        tree.change(node, briefing=response.text + cut)
    elif call.purpose == "summary":
        _restart_from_summary(command, node, preparer, call, response)
    elif response.stop == "max_tokens" and not _is_worth_keeping(response):
        _allow_more_tokens(tree, node, response)
    elif response.stop == "context_full":
        _overflow(tree, node, call)
    else:
        _save_turn(command, node, call, received)


def _save_turn(command: Command, node: AgentNode, call: ModelCall, received: Received) -> None:
    tree, response = command.tree, conversation.rejoined(node, received.response)
    assert node.conversation
    length_before = len(node.conversation.text_so_far)
    requested = [
        parsed if parsed.input is whole.input else turn.Requested.parse(whole.id, whole.name, whole.input)
        for parsed, whole in zip(received.requested, response.calls, strict=True)
    ]
    if response.added_notice:
        conversation.append_user(command, node, call.model, [], [Text(response.added_notice)])
    conversation.append_response(command, node, response)
    made, unsaved = _keep_files(command, received.produced)
    if made:
        tree.change(node, files=(*node.files, *made))
    _notice(tree, *received.notices, *unsaved)
    if response.stop == "pause":
        tree.change(node, turns=node.turns + 1)
    elif response.stop != "max_tokens":
        turn.apply(tree, node, response.text, requested, received.around)
    else:
        text, cut_in = conversation.unfinished_text(response)
        is_last_call = node.turns + 1 >= tree.run.limits.turns or budget.available(tree) < 2 * call.worst_cost
        if tree.run.wrapping_up and is_last_call and text and cut_in in ("", conversation.RESULT):
            lifecycle.complete(tree, node, text + CUT_SHORT)
            return
        if requested:
            requested[-1] = replace(requested[-1], fields=render("cut_call", response.cut_field))
            turn.apply(tree, node, "", requested, received.around)
        else:
            tree.change(node, turns=node.turns + 1)
        if node.is_open and len(text) > MAX_JOINED_CHARACTERS:
            reason = f"Its reply was over {MAX_JOINED_CHARACTERS:,} characters. Ask for less at a time."
            steps.give_up(tree, node, reason)
        elif node.is_open and text and len(text) < length_before + len(_written(received.response)):
            _allow_more_tokens(tree, node, response)  # It began again, and would be cut in the same place.


def _written(response: Response) -> str:
    return conversation.unfinished_text(response)[0]


def _is_worth_keeping(cut: Response) -> bool:
    """Whether a reply that `max_tokens` cut holds anything that the next can build on."""
    return bool(_written(cut).strip()) or len(cut.calls) > 1 or cut.used_hosted_tools


def save_fault(
    command: Command,
    node: AgentNode,
    preparer: Preparer,
    call: ModelCall,
    error: ModelError,
    next_action: NextAction,
) -> None:
    tree = command.tree
    lifecycle.charge(tree, node, None if error.maybe_billed else 0)
    if error.kind == "context_full" or (error.status == 404 and _refers_to_files(call)):
        _overflow(tree, node, call)
    elif error.tool and any(tool["name"] == error.tool for tool in call.request.tools):
        _go_on_without(command, node, preparer, call, error.tool)
    elif next_action == "outage":
        outages.report(tree, node, str(error))
    elif next_action == "fail":
        steps.give_up(tree, node, str(error), resumable=error.kind == "transient")


def _refers_to_files(call: ModelCall) -> bool:
    """A conversation may be refused once the provider has lost one of its files. Its summary names none."""
    contents = (each["content"] for each in call.request.messages if isinstance(each.get("content"), list))
    kinds = ("container_upload", "bash_code_execution_tool_result")
    return any(block.get("type") in kinds for content in contents for block in content)


def save_output(command: Command, node: AgentNode, call_id: str, output: Output) -> None:
    call = next(call for call in node.calls if call.id == call_id)
    if output.needs:
        accounts.wait(command.tree, node, call, output.needs)
        return
    if output.changes_tools and node.conversation:
        # The model's turns are bound to the tools it had, so it goes on from a summary.
        command.tree.change(node, conversation=replace(node.conversation, overflowed=True))
    saved, unsaved = _keep_files(command, output.fetched)
    if output.shown and not _has_room_for(command, node, output):
        output = Output(render("too_much_shown"), is_error=True)
    # A tool's long output is not something that anybody asked to have read whole.
    for each in filter(None, (output.reading, *map(Reading, saved))):
        file_coverage.add(command.tree, each)
    text = "\n".join([output.text, *(f"Saved as the file {name}." for name in saved), *unsaved])
    done = replace(
        call,
        status="done",
        output=text,
        is_error=output.is_error,
        files=tuple(files.keep_shown(command.connection, command.tree.run.id, file) for file in output.shown),
        shown_tokens=output.shown_tokens,
        uploads=output.uploads,
    )
    outside_calls.update(command.tree, node, done)


def _has_room_for(command: Command, node: AgentNode, output: Output) -> bool:
    names = [name for call in node.calls for name in call.files]
    size = files.total_size(command.connection, command.tree.run.id, names)
    size += sum(len(file.data) for file in output.shown)
    tokens = sum(call.shown_tokens for call in node.calls) + output.shown_tokens
    return not names or (
        size <= conversation_text.MAX_TURN_BYTES and tokens <= conversation_text.MAX_TURN_TOKENS
    )


def _keep_files(command: Command, new: Sequence[File]) -> tuple[list[str], list[str]]:
    """Add the files to the run. Returns the names of those saved, and why the others were refused."""
    saved, unsaved = [], []
    for file in new:
        try:
            saved.append(add_file(command, file))
        except Refused as refusal:
            unsaved.append(str(refusal))
    return saved, unsaved


def _notice(tree: Tree, *notices: str) -> None:
    if notices:
        tree.change_run(notices=tuple(dict.fromkeys((*tree.run.notices, *notices))))


def _allow_more_tokens(tree: Tree, node: AgentNode, cut: Response) -> None:
    talk = node.conversation
    assert talk
    allowed = max(talk.max_tokens, cut.output_tokens)
    if allowed >= MAX_REPLY_TOKENS:
        steps.give_up(tree, node, f"Its reply was over {MAX_REPLY_TOKENS:,} tokens. Ask for less at a time.")
    else:
        tree.change(node, conversation=replace(talk, max_tokens=min(4 * allowed, MAX_REPLY_TOKENS)))


def _overflow(tree: Tree, node: AgentNode, call: ModelCall) -> None:
    if call.purpose == "turn" and node.conversation and len(call.request.messages) > 2:
        tree.change(node, ticket=None, conversation=replace(node.conversation, overflowed=True))
    else:
        steps.give_up(tree, node, "What it was given is too large for the model. Give it less at a time.")


def _go_on_without(command: Command, node: AgentNode, preparer: Preparer, call: ModelCall, tool: str) -> None:
    tree, talk = command.tree, node.conversation
    assert talk
    tree.change_run(tools_off=tuple({*tree.run.tools_off, tool}))
    if tool != TOOL_SEARCH["name"]:  # Without that one every tool is sent, so nobody misses anything.
        name = tool.replace("_", " ")
        _notice(tree, f"The Anthropic organisation has {name} turned off, so it was not used.")
    # The model's turns are bound to the tools it had, so a conversation with any restarts from a summary.
    if any(message["role"] == "assistant" for message in call.request.messages):
        talk = replace(talk, overflowed=True, unfinished=False)
    else:
        talk = replace(talk, prefix=preparer.current_prefix(command, call.model).digest)
    tree.change(node, ticket=None, conversation=talk)


def _restart_from_summary(
    command: Command, node: AgentNode, preparer: Preparer, call: ModelCall, response: Response
) -> None:
    tree, talk, model = command.tree, node.conversation, call.model
    assert talk
    summary = conversation.joined(talk.summary_so_far, response.text)
    has_grown = bool(response.text.strip()) and len(summary) > len(talk.summary_so_far)
    # The rest is asked for with the transcript and the beginning in one request, so both must fit.
    if response.stop == "max_tokens" and has_grown and len(summary) < model.window // 2:
        tree.change(node, conversation=replace(talk, summary_so_far=summary))
    elif response.stop == "done" and summary.strip():
        _, unanswered = conversation_text.split_at_last_reply(
            conversations.load(command.connection, tree.run.id, node)
        )
        parts = agent_messages.resumption(tree, node, summary, unanswered, model.window)
        cut = "" if talk.unfinished else talk.text_so_far
        can_be_joined = talk.cut_in in ("", conversation.RESULT)
        if cut:
            parts.append(Text(render("cut_before_summary", cut[-CUT_ENDING:] if can_be_joined else "")))
        conversation.restart(command, node, model, preparer.current_prefix(command, model), parts)
        if cut and can_be_joined:
            assert node.conversation
            tree.change(node, conversation=replace(node.conversation, text_so_far=cut))
    elif talk.max_tokens < MAX_REPLY_TOKENS:
        _allow_more_tokens(tree, node, response)
    else:
        steps.give_up(
            tree, node, "Its conversation grew too long and could not be summarised.", resumable=True
        )
