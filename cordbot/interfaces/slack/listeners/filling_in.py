"""The windows of a question that has fields: sending a form, and confirming rows a page at a time."""

from collections.abc import Sequence

from cordbot.errors import Refused
from cordbot.interfaces.slack.listeners.interaction import BadField, Click, Form, Routes, picked
from cordbot.interfaces.slack.listeners.questions import give
from cordbot.interfaces.slack.views import filling_in
from cordbot.interfaces.slack.views.blocks import NOT_OURS, Block, Ref
from cordbot.interfaces.slack.views.details import message_window
from cordbot.interfaces.slack.views.filling_in import Paging, input_name
from cordbot.tree import forms
from cordbot.tree.model import Answer, FormField


async def open_rows(click: Click) -> None:
    tree, node, private = await click.bot.services.questions.answerable(click.actor, click.ref)
    if not node.question.rows:
        raise Refused(NOT_OURS)
    click.open(filling_in.rows_page(tree, node, click.who.id, private, _paging(click.variant)), in_place=True)


async def leave_rows(click: Click) -> None:
    await click.bot.services.questions.answer(click.actor, click.ref, Answer(click.who.person, "unknown"))
    click.open(message_window("Your other rows are left unconfirmed."), in_place=True)


async def send_fields(form: Form) -> Block | None:
    ref = Ref.parse(form.about)
    fields = await _fields(form, ref)
    given = Answer(form.who.person, values=_checked(0, fields, _entered(form, 0, fields)))
    try:
        said = await give(form, ref, given, changing=ref.extra == "change", key=form.key)
    except Refused as refusal:
        raise _at_the_end(form, refusal) from None
    return message_window(said) if said else None


async def send_rows(form: Form) -> Block:
    ref, services = Ref.parse(form.about), form.bot.services
    fields = await _fields(form, ref)
    numbers = [int(number) for name in form.inputs if (number := name.removesuffix(".0")).isdecimal()]
    entered = {
        number: _entered(form, number, fields)
        for number in numbers
        if not picked(form.entry(input_name(number, "skip")))
    }
    # A row that needs an answer and has nothing in it is left for later, like one that is skipped.
    rows = tuple(
        (number, _checked(number, fields, values))
        for number, values in entered.items()
        if any(values) or all(field.optional for field in fields)
    )
    try:
        if rows:
            await services.questions.answer(form.actor, ref, Answer(form.who.person, rows=rows))
    except Refused as refusal:
        raise _at_the_end(form, refusal) from None
    tree = await services.runs.view(ref.run)
    after = max(numbers, default=1)
    return filling_in.rows_page(tree, tree.asked(ref.node), form.who.id, None, _paging(ref.extra), after)


def _paging(written: str) -> Paging:
    return "all" if written == "all" else "open"


async def _fields(form: Form, ref: Ref) -> Sequence[FormField]:
    node = await form.bot.services.questions.being_answered(form.actor, ref)
    if not (node.question and node.question.fields):
        raise Refused(NOT_OURS)
    return node.question.fields


def _entered(form: Form, row: int, fields: Sequence[FormField]) -> forms.Values:
    def value(name: str, field: FormField) -> str:
        if field.type == "choice":
            positions = picked(form.entry(name))
            return forms.as_value([text for at, text in enumerate(field.options) if str(at) in positions])
        return str(form.entry(name).get("selected_date") or form.text(name))

    return tuple(value(input_name(row, at), field) for at, field in enumerate(fields))


def _checked(row: int, fields: Sequence[FormField], values: forms.Values) -> forms.Values:
    for at, (field, value) in enumerate(zip(fields, values, strict=True)):
        try:
            forms.checked(field, value)
        except forms.InvalidValue as error:
            raise BadField(input_name(row, at), error.why) from None
    return values


def _at_the_end(form: Form, refusal: Refused) -> BadField:
    """The window stays open with all that was typed, and the reason is beside the button that was pressed."""
    return BadField(form.inputs[-1], str(refusal))


ROUTES = Routes(
    clicks={"rows": open_rows, "leave_rows": leave_rows}, forms={"fields": send_fields, "rows": send_rows}
)
