"""A run's open questions as MCP forms, which a client shows to its user and not to its model."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from mcp import types

from cordbot.errors import Refused
from cordbot.services import typed_answers
from cordbot.services.mcp_session import McpSession
from cordbot.services.runs import NodeRef
from cordbot.services.typed_answers import OpenRow
from cordbot.tree import forms
from cordbot.tree.model import Answer, AnyQuestion, FormField, Person
from cordbot.tree.result_validation import as_text
from cordbot.tree.tree import Tree, given_to

ROWS_PER_FORM = 5


class Forms:
    def __init__(self, session: McpSession) -> None:
        self._session = session
        self._asked: dict[str, tuple[Person, NodeRef, Sequence[OpenRow]]] = {}
        self._complaints: dict[str, str] = {}
        # Forms that were dismissed are shown again at the agent's next wait, not within this one.
        self.put_aside: set[str] = set()

    def open(self, tree: Tree) -> dict[str, types.ElicitRequestFormParams]:
        shown = {}
        for node, person in typed_answers.owed(tree):
            key = f"{node.id}:{node.epoch}:{person.id}"
            if key not in self.put_aside:
                rows = typed_answers.open_rows(tree, node, person, ROWS_PER_FORM)
                self._asked[key] = person, NodeRef(tree.run.id, node.id, node.epoch), rows
                shown[key] = _form(tree, node, person, rows, self._complaints.get(key, ""))
        return shown

    async def take(self, key: str, filled: object) -> None:
        if (asked := self._asked.pop(key, None)) is None:
            return
        if not (isinstance(filled, types.ElicitResult) and filled.action == "accept"):
            self.put_aside.add(key)
            return
        person, ref, rows = asked
        try:
            await self._session.answer(ref, partial(_answer, person, rows, filled.content or {}))
            self._complaints.pop(key, None)
        except Refused as refusal:
            if key in self._complaints:
                self.put_aside.add(key)
            self._complaints[key] = str(refusal)


def _answer(
    person: Person, rows: Sequence[OpenRow], content: Mapping[str, object], tree: Tree, node: AnyQuestion
) -> Answer:
    def values(row: int) -> dict[str, object]:
        names = {f"{row}.{at}": field.label for at, field in enumerate(node.question.fields)}
        return {label: content[name] for name, label in names.items() if name in content}

    if rows:
        return typed_answers.confirming(
            tree, node, {row.name: values(at) for at, row in enumerate(rows)}, person
        )
    if node.question.fields:
        return typed_answers.filled(node, values(0), person)
    line = ": ".join(str(content[name]) for name in ("answer", "note") if content.get(name))
    return typed_answers.parse(node, line, person)


def _schema_of(fields: Sequence[FormField], rows: Sequence[OpenRow]) -> dict[str, Any]:
    properties, required = {}, []
    for number, row in enumerate(rows or [None]):
        for at, field in enumerate(fields):
            value, name = row.values[field.label] if row else field.value, f"{number}.{at}"
            title = f"Row {row.name}: {field.label}" if row else field.label
            properties[name] = {"title": title} | _property(field, value)
            required += [] if field.optional else [name]
    return {"type": "object", "properties": properties, "required": required}


def _property(field: FormField, prefilled: str) -> dict[str, Any]:
    value = forms.checked(field, prefilled) if forms.fits(field, prefilled) else ""
    one: dict[str, Any] = {"type": "string"} | ({"enum": list(field.options)} if field.options else {})
    if field.multiple:
        return {"type": "array", "items": one} | ({"default": value.split(forms.SEPARATOR)} if value else {})
    # A number stays text, because a float would lose the digits of a long one.
    kind = {"date": {"format": "date"}, "number": {"description": "A number"}}.get(field.type, {})
    return one | kind | ({"default": value} if value else {})


def _form(
    tree: Tree, node: AnyQuestion, person: Person, rows: Sequence[OpenRow], complaint: str
) -> types.ElicitRequestFormParams:
    shown = (each for each in given_to(tree, node) if not forms.drafts_in(each, node.question))
    lines = [f"{source.ref} {source.goal}\n{as_text(source.result)}" for source in shown]
    lines += [f"For {person.name}: {node.goal}", node.prompt]
    if node.question.fields:
        lines += [f"Row {row.name}\n{row.text}" for row in rows]
        return types.ElicitRequestFormParams(
            message="\n\n".join(filter(None, [*lines, complaint])),
            requested_schema=_schema_of(node.question.fields, rows),
        )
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
