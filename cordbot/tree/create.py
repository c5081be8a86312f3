"""An agent creates its children."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

from cordbot.errors import Refused
from cordbot.tree import anonymous_polls, approval_gates, forms, recall, refs, result_validation, sheet_rows
from cordbot.tree.model import (
    ANYONE,
    ROOT,
    AgentNode,
    Answer,
    Deadline,
    FormField,
    Hold,
    Kind,
    Node,
    Person,
    Question,
    QuestionNode,
    Returns,
)
from cordbot.tree.question_kinds import KINDS
from cordbot.tree.tool_fields import Ask, Child, FieldSpec, Serial, Work, deadline_of
from cordbot.tree.tree import Tree


class CannotBeAsked(Refused):
    """An id stands for nobody who can answer. The message tells the agent why, and what to do."""


# For each user or group id in a response: who it stands for, or the error to raise in each call naming it.
People = Mapping[str, tuple[Person, ...] | CannotBeAsked]
# For each spreadsheet that a response splits into rows: its tabs, or why it cannot be read.
Sheets = Mapping[str, Sequence[sheet_rows.Grid] | Refused]


class _Placement(TypedDict):
    """Where a new node of any kind goes, and what it waits for."""

    id: int
    kind: Kind
    parent: int
    depth: int
    label: str | None
    blocked_by: tuple[int, ...]
    deadline: Deadline | None
    holds: tuple[Hold, ...]
    held_at: float | None


def child(tree: Tree, parent: AgentNode, kind: Kind, call: Work | Ask, people: People, sheets: Sheets) -> str:
    node = _add(tree, parent, kind, call, call.label, (), people, sheets)
    return _created([node]) + approval_gates.hold_if_refused(tree, parent, node, [node])


def serial(tree: Tree, parent: AgentNode, call: Serial, people: People, sheets: Sheets) -> str:
    last = call.steps[-1]
    if call.label and last.label and call.label != last.label:
        raise Refused("The serial's label means its last step, which has another. Give only one of the two.")
    after = refs.children(tree, parent, call.blocked_by)
    chain: list[Node] = []
    for number, step in enumerate(call.steps, start=1):
        label = step.label or (call.label if number == len(call.steps) else None)
        try:
            chain.append(_add(tree, parent, step.type, step, label, after, people, sheets))
        except Refused as refusal:
            raise Refused(f"Step {number}: {refusal} No step was created.") from None
        after = (chain[-1].id,)
    return _created(chain) + approval_gates.hold_if_refused(tree, parent, chain[0], chain)


def ids_to_look_up(call: object) -> list[str]:
    if isinstance(call, Serial):
        return [each for step in call.steps for each in ids_to_look_up(step)]
    if isinstance(call, Ask):
        owners = call.sheet.owners.values() if call.sheet else ()
        return [*(each for each in (*call.assignees, *call.backup) if each != ANYONE), *owners]
    return [call.assignee] if isinstance(call, Work) and call.assignee else []


def sheets_to_read(call: object) -> list[str]:
    if isinstance(call, Serial):
        return [each for step in call.steps for each in sheets_to_read(step)]
    return [call.sheet.file] if isinstance(call, Ask) and call.sheet else []


def _created(nodes: Sequence[Node]) -> str:
    rows = (sheet_rows.described(node.question) for node in nodes if node.question)
    return f"Created {' then '.join(map(_named, nodes))}.{''.join(rows)}"


def _named(node: Node) -> str:
    return f"{node.ref} ({node.label})" if node.label else node.ref


def _add(
    tree: Tree,
    parent: AgentNode,
    kind: Kind,
    call: Work | Ask,
    label: str | None,
    after: tuple[int, ...],
    people: People,
    sheets: Sheets,
) -> Node:
    _check_room(tree, parent, call)
    if label and (taken := tree.labelled(parent, label)):
        raise Refused(f"{taken.ref} already has the label {label!r}. Pick another, or retry {taken.ref}.")
    if label and refs.ID.fullmatch(label):
        raise Refused(f"The label {label!r} looks like an id. Use a word.")
    deadline = deadline_of(call.deadline)
    if deadline and deadline.due(tree.now) <= tree.now:
        raise Refused("That deadline has already passed. Give a later time, or a duration such as PT4H.")
    placement = _Placement(
        id=tree.next_id,
        kind=kind,
        parent=parent.id,
        depth=parent.depth + 1,
        label=label,
        blocked_by=tuple(dict.fromkeys(after + refs.children(tree, parent, call.blocked_by))),
        deadline=deadline,
        holds=parent.holds,
        held_at=tree.now if parent.holds else None,
    )
    if isinstance(call, Ask):
        question = _with_rows(_question(tree, parent, call, people), call, people, sheets)
        return tree.add(
            QuestionNode(**placement, goal=call.question, prompt=call.draft or "", question=question)
        )
    returns = _returns(call)
    if call.assignee:
        task = Question("task", _people([call.assignee], people))
        return tree.add(
            QuestionNode(**placement, goal=call.goal, prompt=call.prompt, returns=returns, question=task)
        )
    return tree.add(
        AgentNode(
            **placement,
            goal=call.goal,
            prompt=call.prompt,
            returns=returns,
            schema=call.result_schema,
            tier=call.tier,
            context_query=call.context_query,
        )
    )


def _check_room(tree: Tree, parent: AgentNode, call: Child) -> None:
    limits = tree.run.limits
    if tree.next_id > limits.nodes:
        raise Refused(f"This run has reached its limit of {limits.nodes} nodes. Do the rest yourself.")
    # A question has no children, so even the deepest agent may ask one.
    if parent.depth >= limits.depth and isinstance(call, Work):
        raise Refused(f"The tree has reached its limit of {limits.depth} levels. Do this work yourself.")


def _returns(call: Work) -> Returns:
    if call.returns == "structured" and call.result_schema is None:
        raise Refused('returns="structured" needs a schema.')
    returns = "structured" if call.result_schema is not None and call.returns == "text" else call.returns
    if call.result_schema is not None:
        result_validation.check_schema(call.result_schema)
    if call.assignee and (returns not in ("text", "file") or call.context_query):
        raise Refused(
            "A person returns text and files, and reads only your prompt. Drop returns and context_query."
        )
    return returns


def _question(tree: Tree, parent: AgentNode, call: Ask, people: People) -> Question:
    to_parent = call.to == "parent" and parent.id != ROOT
    anyone = ANYONE in call.assignees
    assignees = _people((each for each in call.assignees if each != ANYONE), people)
    if not (assignees or anyone or to_parent):
        assignees = (tree.run.requester,)
    options, has_options = tuple(dict.fromkeys(call.options)), KINDS[call.kind].has_options
    is_form, anonymous = call.kind == "form", call.visibility == "anonymous"
    problems = {
        'kind="form" needs fields, and only it takes fields and sheet.': (
            not call.fields if is_form else call.fields or call.sheet
        ),
        "Two fields have the same label.": len({each.label.casefold() for each in call.fields})
        < len(call.fields),
        "Only people fill in a form, so it takes no default and cannot go to your parent.": (
            is_form and (call.default or call.to == "parent")
        ),
        "A sheet's owners are who is asked. Drop assignees, backup and visibility.": (
            call.sheet and (call.assignees or call.backup or call.visibility != "open")
        ),
        f"A sheet takes at most {sheet_rows.MAX_FIELDS} fields.": (
            call.sheet and len(call.fields) > sheet_rows.MAX_FIELDS
        ),
        "Only a choice with no backup or default can be anonymous.": (
            anonymous and (call.kind != "choice" or call.backup or call.default)
        ),
        f"An anonymous poll needs at least {anonymous_polls.MIN_VOTES} people.": (
            anonymous and not anyone and len(assignees) < anonymous_polls.MIN_VOTES
        ),
        "A choice needs at least two different options.": has_options and len(options) < 2,
        'Only kind="choice" takes options and multiple.': not has_options and (options or call.multiple),
        'Only people give approvals. Drop to="parent".': call.kind == "approval" and to_parent,
        "Silence never approves, so an approval takes no default.": call.kind == "approval" and call.default,
        'An approval cannot be a poll. Give "anyone" a number as its quorum.': (
            call.kind == "approval" and anyone and call.quorum == "all"
        ),
        "A question to your parent takes no assignees, backup or quorum.": (
            to_parent and (call.assignees or call.backup or call.quorum != 1)
        ),
        "A backup or a default applies at the deadline, so give one.": (
            (call.backup or call.default) and call.deadline is None
        ),
        'A backup is a user or a group, not "anyone".': ANYONE in call.backup,
        f"The quorum is larger than the {len(assignees)} people asked.": (
            not (anyone or to_parent or call.sheet) and call.quorum != "all" and call.quorum > len(assignees)
        ),
    }
    if found := [problem for problem, applies in problems.items() if applies]:
        raise Refused(" ".join(found))
    if call.default:
        KINDS[call.kind].check(Answer(tree.run.requester, text=call.default))
    question = Question(
        call.kind,
        assignees,
        anyone=anyone,
        to_parent=to_parent,
        options=options,
        multiple=call.multiple,
        # A count that closed an anonymous poll would tell an onlooker that a vote had just come in.
        quorum="all" if anonymous else call.quorum,
        backup=_people(call.backup, people),
        default=call.default,
        hidden=call.visibility != "open",
        anonymous=anonymous,
        fields=tuple(map(_field, call.fields)),
        title=call.title or "",
    )
    if call.remembered:
        return replace(question, remembered=recall.offered(tree.run, call.remembered, question))
    return question


def _field(spec: FieldSpec) -> FormField:
    options = tuple({each.casefold(): " ".join(each.split()) for each in spec.options}.values())
    kind = "choice" if options and "type" not in spec.model_fields_set else spec.type
    if len(options) < 2 if kind == "choice" else options or spec.multiple:
        raise Refused(f"{spec.label!r}: a choice needs two options, and only it takes options and multiple.")
    if spec.multiple and any(forms.SEPARATOR.strip() in each for each in options):
        raise Refused(f"{spec.label!r}: with multiple, an option cannot hold a semicolon.")
    field = FormField(spec.label, kind, options, spec.multiple, spec.optional)
    return replace(field, value=forms.checked(field, spec.value)) if spec.value.strip() else field


def _with_rows(question: Question, call: Ask, people: People, sheets: Sheets) -> Question:
    if call.sheet is None:
        return question
    if isinstance(grids := sheets[call.sheet.file], Refused):
        raise grids
    owners = {}
    for rows, reference in call.sheet.owners.items():
        owners[rows], *others = _people([reference], people)
        if others:
            raise Refused(f"A row has one owner, and {reference} is several people. Name one of them.")
    return sheet_rows.split(question, call.sheet, grids, owners)


def _people(ids: Iterable[str], people: People) -> tuple[Person, ...]:
    found: dict[str, Person] = {}
    for each in ids:
        members = people[each]
        if isinstance(members, CannotBeAsked):
            raise members
        found |= {person.id: person for person in members}
    return tuple(found.values())
