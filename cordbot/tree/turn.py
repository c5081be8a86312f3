"""Applies one model response to the tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from pydantic import ValidationError

from cordbot.errors import Refused, list_faults
from cordbot.tree import create, lifecycle, outside_calls, pings, result_validation, steps, wait_or_complete
from cordbot.tree.model import AgentNode, Call, Kind, Person
from cordbot.tree.tool_fields import Ask, Complete, Fields, Serial, WaitFor, Work
from cordbot.tree.tools import TOOLS
from cordbot.tree.tree import Tree

_ENDS_TURN = ("wait_for", "complete")
_NOT_DELIVERED = "Your reply was not delivered: you had not seen all this. Give your whole result again."


@dataclass(frozen=True)
class Requested:
    """A tool call as the model wrote it. `fields` is why it is malformed, or None if it is no tree tool."""

    id: str
    name: str
    input: dict[str, Any]
    fields: Fields | str | None

    @classmethod
    def parse(cls, call_id: str, name: str, written: dict[str, Any]) -> "Requested":
        if name not in TOOLS:
            return cls(call_id, name, written, None)
        try:
            given = {key: value for key, value in written.items() if value is not None}
            return cls(call_id, name, written, TOOLS[name].fields.model_validate(given))
        except ValidationError as error:
            return cls(call_id, name, written, f"Bad fields. {list_faults(error)}. Fix them and call again.")


@dataclass(frozen=True)
class OutsideTool:
    # Who must approve a call: nobody, if it only reads.
    approvers: tuple[Person, ...] = ()
    schema: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TurnContext:
    """What a response's calls need from outside the tree."""

    people: create.People = field(default_factory=dict)
    sheets: create.Sheets = field(default_factory=dict)
    outside: Mapping[str, OutsideTool] = field(default_factory=dict)


def apply(
    tree: Tree, agent: AgentNode, text: str, requested: Sequence[Requested], context: TurnContext
) -> None:
    tree.change(agent, ticket=None, turns=agent.turns + 1)
    if not requested:
        _plain_reply(tree, agent, text)
        return
    turn = _Turn(tree, agent, context)
    first_new_id = tree.next_id
    # Waiting or completing takes effect last, wherever the model wrote it.
    order = sorted(range(len(requested)), key=lambda at: requested[at].name in _ENDS_TURN)
    outcomes = {at: turn.run(requested[at]) for at in order}
    tree.change(agent, calls=tuple(outcomes[at] for at in sorted(outcomes)))
    if tree.next_id > first_new_id:
        found = {ref: each for ref, each in context.people.items() if isinstance(each, tuple)}
        pings.count_as_named(tree, found)
    steps.end_step(tree, agent)


def _plain_reply(tree: Tree, agent: AgentNode, text: str) -> None:
    try:
        if tree.open_children(agent):
            wait_or_complete.wait_for(tree, agent, WaitFor(), None)
        elif agent.news or steps.unread_results(tree, agent):
            lifecycle.tell(tree, agent, _NOT_DELIVERED)
        else:
            wait_or_complete.complete(tree, agent, text)
    except result_validation.CannotEndTurn as refusal:
        wait_or_complete.strike(tree, agent, refusal)


class _Turn:
    def __init__(self, tree: Tree, agent: AgentNode, context: TurnContext) -> None:
        self.tree, self.agent, self.context = tree, agent, context
        self.refused_labels: set[str] = set()
        self.has_unseen_output = False
        self.is_over = False

    def run(self, call: Requested) -> Call:
        try:
            with self.tree.atomic():
                if call.fields is None:
                    return self._outside(call)
                if isinstance(call.fields, str):
                    raise Refused(call.fields)
                self._check_labels(call.fields)
                output = self._tree_tool(call, call.fields)
        except Refused as refusal:
            self.refused_labels |= _labels_given(call.input)
            self.has_unseen_output = True
            return Call(call.id, output=str(refusal), is_error=True)
        if self.refused_labels:
            self.refused_labels -= _labels_given(call.input)
        return Call(call.id, output=output)

    def _outside(self, call: Requested) -> Call:
        if call.name not in self.context.outside:
            raise Refused(f"There is no tool named {call.name!r}.")
        self._check_not_wrapping_up()
        tool = self.context.outside[call.name]
        approvers = tool.approvers
        pending = Call(call.id, "unapproved" if approvers else "pending", call.name, call.input, approvers)
        if approvers:
            result_validation.check_fields(
                tool.schema, call.input
            )  # Nobody is asked about a call that cannot run.
            outside_calls.ask_approvers(self.tree, self.agent, pending)
        self.has_unseen_output = True
        return pending

    def _tree_tool(self, call: Requested, fields: Fields) -> str:
        tree, agent, tool = self.tree, self.agent, TOOLS[call.name]
        if not tool.while_wrapping_up:
            self._check_not_wrapping_up()
        match fields:
            case WaitFor() | Complete():
                return self._end_turn(call, fields)
            case Serial():
                return create.serial(tree, agent, fields, self.context.people, self.context.sheets)
            case Work() | Ask():
                return create.child(
                    tree, agent, cast(Kind, call.name), fields, self.context.people, self.context.sheets
                )
        assert tool.rule
        return tool.rule(tree, agent, fields)

    def _end_turn(self, call: Requested, fields: WaitFor | Complete) -> str:
        if self.is_over:
            raise Refused("A response can wait_for or complete only once.")
        if isinstance(fields, WaitFor):
            wait_or_complete.wait_for(self.tree, self.agent, fields, call.id, at_once=self.has_unseen_output)
        elif self.has_unseen_output:
            raise Refused("Read the results of your other calls first, then complete.")
        elif not self.tree.open_children(self.agent) and steps.unread_results(self.tree, self.agent):
            raise Refused("Your children have results that you had not seen. Read them, then complete.")
        else:
            wait_or_complete.complete(self.tree, self.agent, fields.result, fields.files)
        self.is_over = True
        return "" if isinstance(fields, WaitFor) else "Completed."

    def _check_labels(self, fields: Fields) -> None:
        # Without this, a label that was refused as a duplicate would silently mean the older node.
        if self.refused_labels and (named := self.refused_labels & _labels_named(fields)):
            raise Refused(
                f"The call that was to create {min(named)!r} was refused. Fix it, then repeat this one."
            )

    def _check_not_wrapping_up(self) -> None:
        if self.tree.run.wrapping_up:
            raise Refused("The run is being wrapped up. Call complete with your final answer.")


def _labels_given(written: dict[str, Any]) -> set[str]:
    steps_written = written.get("steps")
    parts = [written, *(steps_written if isinstance(steps_written, list) else ())]
    return {
        part["label"].strip()
        for part in parts
        if isinstance(part, dict) and isinstance(part.get("label"), str)
    }


def _labels_named(fields: Fields) -> set[str]:
    named = {getattr(fields, "node", ""), getattr(fields, "result_from", None) or ""}
    named.update(getattr(fields, "blocked_by", None) or (), getattr(fields, "nodes", ()))
    return {ref.strip() for ref in named}.union(*map(_labels_named, getattr(fields, "steps", ())))
