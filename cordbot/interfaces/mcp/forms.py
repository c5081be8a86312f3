"""A run's open questions as MCP forms, which a client shows to its user and not to its model."""

from typing import Any

from mcp import types

from cordbot.errors import Refused
from cordbot.services import typed_answers
from cordbot.services.mcp_session import McpSession
from cordbot.services.runs import NodeRef
from cordbot.tree.model import AnyQuestion, Person
from cordbot.tree.result_validation import as_text
from cordbot.tree.tree import Tree, given_to


class Forms:
    def __init__(self, session: McpSession) -> None:
        self._session = session
        self._asked: dict[str, tuple[Person, NodeRef]] = {}
        self._complaints: dict[str, str] = {}
        # Forms that were dismissed are shown again at the agent's next wait, not within this one.
        self.put_aside: set[str] = set()

    def open(self, tree: Tree) -> dict[str, types.ElicitRequestFormParams]:
        forms = {}
        for node, person in typed_answers.owed(tree):
            key = f"{node.id}:{node.epoch}:{person.id}"
            if key not in self.put_aside:
                self._asked[key] = person, NodeRef(tree.run.id, node.id, node.epoch)
                forms[key] = _form(tree, node, person, self._complaints.get(key, ""))
        return forms

    async def take(self, key: str, filled: object) -> None:
        if (asked := self._asked.pop(key, None)) is None:
            return
        if not (isinstance(filled, types.ElicitResult) and filled.action == "accept" and filled.content):
            self.put_aside.add(key)
            return
        line = ": ".join(str(filled.content[name]) for name in ("answer", "note") if filled.content.get(name))
        try:
            await self._session.answer(*asked, line)
        except Refused as refusal:
            if key in self._complaints:
                self.put_aside.add(key)
            self._complaints[key] = str(refusal)


def _form(tree: Tree, node: AnyQuestion, person: Person, complaint: str) -> types.ElicitRequestFormParams:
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
