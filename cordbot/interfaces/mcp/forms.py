"""A run's open questions as MCP forms, which a client shows to its user and not to its model."""

from dataclasses import dataclass
from typing import Any

from mcp import types

from cordbot.engine.engine import Engine
from cordbot.errors import Refused
from cordbot.interfaces.mcp.session import take_root
from cordbot.services import typed_answers
from cordbot.tree import answering
from cordbot.tree.model import Node, Person
from cordbot.tree.results import as_text
from cordbot.tree.tree import Tree, given_to


@dataclass(frozen=True)
class _Asked:
    node: int
    epoch: int
    person: Person


class Forms:
    def __init__(self, engine: Engine, run_id: str) -> None:
        self._engine, self._run_id = engine, run_id
        self._asked: dict[str, _Asked] = {}
        self._complaints: dict[str, str] = {}
        # Dismissed ones. They are put again at the agent's next wait, not within this one.
        self.put_aside: set[str] = set()

    def open(self, tree: Tree) -> dict[str, types.ElicitRequestFormParams]:
        forms = {}
        for node, person in typed_answers.owed(tree):
            key = f"{node.id}:{node.epoch}:{person.id}"
            if key not in self.put_aside:
                self._asked[key] = _Asked(node.id, node.epoch, person)
                forms[key] = _form(tree, node, person, self._complaints.get(key, ""))
        return forms

    async def take(self, key: str, filled: object) -> None:
        if (asked := self._asked.pop(key, None)) is None:
            return
        if not (isinstance(filled, types.ElicitResult) and filled.action == "accept" and filled.content):
            self.put_aside.add(key)
            return
        line = ": ".join(str(filled.content[name]) for name in ("answer", "note") if filled.content.get(name))

        def answer(tree: Tree) -> None:
            given = typed_answers.parse(tree[asked.node], line, asked.person)
            answering.answer(tree, asked.node, asked.epoch, given)
            take_root(tree)  # Retry starts a failed root afresh, which would give it to a model.

        try:
            await self._engine.change(self._run_id, answer)
        except Refused as refusal:
            if key in self._complaints:
                self.put_aside.add(key)
            self._complaints[key] = str(refusal)


def _form(tree: Tree, node: Node, person: Person, complaint: str) -> types.ElicitRequestFormParams:
    lines = [f"{source.ref} {source.goal}\n{as_text(source.result)}" for source in given_to(tree, node)]
    lines += [f"For {person.name}: {node.goal}", node.prompt]
    answer: dict[str, Any] = {"type": "string", "title": "Answer"}
    fields = {"answer": answer}
    if typed_answers.must_pick(node):
        answer["enum"] = list(typed_answers.choices(node))
        fields["note"] = {"type": "string", "title": "A reason, or the dollars to add"}
    else:
        lines.append(
            "\n".join(f"{at}. {option}" for at, option in enumerate(typed_answers.choices(node), start=1))
        )
        answer["description"] = typed_answers.hint(node)
    return types.ElicitRequestFormParams(
        message="\n\n".join(filter(None, [*lines, complaint])),
        requested_schema={"type": "object", "properties": fields, "required": ["answer"]},
    )
