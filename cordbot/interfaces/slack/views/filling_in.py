"""Draws the windows in which a form's fields, or a spreadsheet's rows, are filled in."""

from collections.abc import Sequence
from typing import Literal

from cordbot.interfaces.slack.views import options, words
from cordbot.interfaces.slack.views.blocks import (
    Block,
    Ref,
    actions,
    as_typed,
    button,
    confirmed,
    context,
    divider,
    entry,
    fits_a_view,
    modal,
    option,
    section,
    text_box,
)
from cordbot.interfaces.slack.views.excerpts import excerpt
from cordbot.interfaces.slack.views.forms import consequences
from cordbot.interfaces.slack.views.rich_text import drawn
from cordbot.interfaces.slack.views.text import line
from cordbot.tree import forms
from cordbot.tree.model import AnyQuestion, FormField, Row
from cordbot.tree.text import one_line
from cordbot.tree.tree import Tree

ROWS_PER_PAGE = 10
FIELDS_PER_PAGE = 20
MAX_ROW_TEXT = 8_000
SKIP = "Skip for now"
# Paging goes through the rows that are still to confirm, or through all of a person's rows.
Paging = Literal["open", "all"]


def input_name(row: int, field: int | Literal["skip"]) -> str:
    """A form without rows is row 0. Slack keeps what was typed by name, so each row needs its own."""
    return f"{row}.{field}"


def fields_form(tree: Tree, node: AnyQuestion, reader: str, private: str | None) -> Block:
    fields, earlier = node.question.fields, node.question.answer_of(reader)
    values = earlier.values if earlier and earlier.values else [field.value for field in fields]
    if earlier and forms.not_given(node.question, earlier):
        values = [value or field.value for field, value in zip(fields, values, strict=True)]
    blocks = [*_asked(node, private), *_inputs(0, fields, values, may_skip=False)]
    if not node.is_open:
        redone = "Work that used your answer will be redone." if private else consequences(tree, node)
        blocks.append(context(redone))
    title, submit = ("Change answer", "Change answer") if earlier else ("Fill in", "Send")
    return modal(title, blocks, "fields", Ref.to(tree, node, "change" if earlier else ""), submit)


def rows_page(
    tree: Tree, node: AnyQuestion, reader: str, private: str | None, paging: Paging = "open", after: int = 0
) -> Block:
    """Draws the reader's next few rows after that row number or, if none is left, how far they have got."""
    question, own = node.question, forms.rows_of(node.question, reader)
    left = [row for row in own if row.number > after and (paging == "all" or row.confirmed_by is None)]
    if not (left and node.is_open):
        return _standing(tree, node, reader, own)
    page = left[: min(ROWS_PER_PAGE, max(1, FIELDS_PER_PAGE // len(question.fields)))]
    values = forms.prefilled(tree, node, page)
    how = "Correct what is wrong, then confirm. Each page is saved, so you can stop and come back."
    blocks = [*([] if after else _asked(node, private)), context(f"*{forms.progress(own)}*", how)]
    if paging == "open" and any(row.confirmed_by for row in own):
        blocks.append(actions(_edit_button(tree, node)))
    count = 0
    for row in page:
        more = _row(row, question.fields, values[row.number])
        if count and not fits_a_view([*blocks, *more]):
            break
        blocks, count = [*blocks, *more], count + 1
    view = modal("Your rows", blocks, "rows", Ref.to(tree, node, paging), "Confirm these rows")
    return view | {"close": view["close"] | {"text": "Close"}}


def _standing(tree: Tree, node: AnyQuestion, reader: str, own: Sequence[Row]) -> Block:
    left = sum(row.confirmed_by is None for row in own)
    blocks = [section(f"*{forms.progress(own)}.*" + ("" if left else " Thank you."))]
    if not node.is_open:
        return modal("Your rows", [*blocks, context("The question has closed.")])
    controls = [_edit_button(tree, node)] if left < len(own) else []
    if left:
        rest = words.counted(left, "row")
        controls.insert(0, button(f"Go to the other {rest}", "rows:open", Ref.to(tree, node), "primary"))
    if left and not node.question.answer_of(reader):
        leave = button("Leave the rest", "leave_rows", Ref.to(tree, node))
        controls.append(confirmed(leave, "Leave the rest?", f"The work goes on without {rest}.", "Leave"))
        blocks.append(context("Come back when you like, or hand the rest to someone else with *Reassign*."))
    return modal("Your rows", [*blocks, actions(*controls)] if controls else blocks)


def _edit_button(tree: Tree, node: AnyQuestion) -> Block:
    return button("Edit confirmed rows", "rows:all", Ref.to(tree, node))


def _asked(node: AnyQuestion, private: str | None) -> list[Block]:
    return as_typed(private) if private else drawn(excerpt(node.goal, 2_000)[0])


def _row(row: Row, fields: Sequence[FormField], values: forms.Values) -> list[Block]:
    text = row.text if len(row.text) <= MAX_ROW_TEXT else f"{row.text[:MAX_ROW_TEXT]}… The file has the rest."
    blocks = [
        divider(),
        context(f"*Row {line(row.name, 100, 'hidden')}*", "confirmed" if row.confirmed_by else ""),
        *as_typed(text),
        *_inputs(row.number, fields, values, may_skip=True),
    ]
    if row.confirmed_by:
        return blocks
    name = input_name(row.number, "skip")
    box = {"type": "checkboxes", "action_id": name, "options": [option(SKIP, "skip")]}
    return [*blocks, actions(box, block_id=name)]


def _inputs(row: int, fields: Sequence[FormField], values: Sequence[str], may_skip: bool) -> list[Block]:
    """Slack would not send a page with a required input left empty, so a row's inputs are checked by Cord."""
    blocks = []
    for at, (field, value) in enumerate(zip(fields, values, strict=True)):
        fits = bool(value) and forms.fits(field, value)
        hint = (
            f"“{one_line(value, 200)}” was suggested, which does not fit here." if value and not fits else ""
        )
        control = _control(field, forms.checked(field, value) if fits else "", compact=may_skip)
        is_optional = field.optional or (may_skip and not fits)
        blocks.append(entry(input_name(row, at), field.label, control, is_optional, hint))
    return blocks


def _control(field: FormField, value: str, compact: bool) -> Block:
    if field.type == "text":
        return text_box(value)
    if field.type == "number":
        return {"type": "number_input", "is_decimal_allowed": True} | (
            {"initial_value": value} if value else {}
        )
    if field.type == "date":
        return {"type": "datepicker"} | ({"initial_date": value} if value else {})
    entries = [option(text, at) for at, text in enumerate(field.options)]
    picked = value.split(forms.SEPARATOR) if field.multiple else [value]
    initial = [each for each, text in zip(entries, field.options, strict=True) if text in picked]
    # A menu takes one line, which counts on a page of rows, but it cuts long options.
    is_menu = len(entries) > options.MAX_CHECKBOXES or (
        compact and max(map(len, field.options)) <= options.READABLE_LABEL
    )
    if field.multiple:
        control = {"type": "multi_static_select" if is_menu else "checkboxes", "options": entries}
        return control | ({"initial_options": initial} if initial else {})
    control = {"type": "static_select" if is_menu else "radio_buttons", "options": entries}
    return control | ({"initial_option": initial[0]} if initial else {})
