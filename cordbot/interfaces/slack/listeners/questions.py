"""A question's buttons and forms: answering it, and getting it to the right person."""

from collections.abc import Sequence
from dataclasses import replace

from cordbot.errors import Refused
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.listeners.interaction import BadField, Click, Form, Interaction, Routes, picked
from cordbot.interfaces.slack.private_replies import prerendered, tell_directly
from cordbot.interfaces.slack.requests import AnswerWithFiles, attachments, receive
from cordbot.interfaces.slack.views import filling_in, forms, handing_over
from cordbot.interfaces.slack.views.blocks import NOT_OURS, Block, Ref
from cordbot.interfaces.slack.views.details import message_window
from cordbot.interfaces.slack.views.typed_replies import became
from cordbot.outbox_payloads import OutgoingMessage
from cordbot.services.transactions import Receipt
from cordbot.tree.model import Answer, AnyQuestion, Node, Person, Verdict
from cordbot.tree.tree import Tree

_VERDICTS: dict[str, Verdict] = {
    "approve": "approve",
    "changes": "changes",
    "reject": "reject",
    "decline": "decline",
}


async def give(
    by: Interaction,
    ref: Ref,
    given: Answer,
    changing: bool = False,
    files: Sequence[Json] = (),
    key: str = "",
    opened_in: Sequence[str] = (),
) -> str:
    """Returns what, if anything, its author must be told. `opened_in` is a form's channel and thread."""
    questions, replies = by.bot.services.questions, by.bot.services.replies
    if not changing and await replies.is_too_late(by.actor, ref):
        if not files:
            node = await questions.being_answered(by.actor, ref)
            return became(node, await replies.count(ref, given, key))
    elif not files:
        return await questions.answer(by.actor, ref, given, changing)
    else:
        named = replace(given, files=tuple(file["id"] for file in files))
        await questions.check_answer(by.actor, ref, named, changing)
    channel, thread = opened_in or (by.channel, by.reply_target.thread)
    request = AnswerWithFiles(
        by.who.id,
        by.channel,
        given.text,
        encoded=False,
        thread=thread or None,
        files=[*files],
        opened_in=channel or None,
        ref=str(ref),
        changing=changing,
        choices=given.choices,
        mentioned=given.mentioned,
    )
    await receive(by.bot, key, request)
    return ""


async def choose(click: Click) -> None:
    await _answer(click, "answer", [click.ref.extra])


async def submit_ticks(click: Click) -> None:
    # App Home holds the ticks of several questions.
    blocks = click.body.get("view", click.body).get("state", {}).get("values", {})
    own = (block.get("ticks", {}) for name, block in blocks.items() if name.startswith(str(click.ref)))
    if not (ticked := [value for entry in own for value in picked(entry)]):
        raise Refused("Tick at least one option first.")
    await _answer(click, "answer", ticked)


async def dont_know(click: Click) -> None:
    await _answer(click, "unknown")


async def approve(click: Click) -> None:
    await _answer(click, "approve")
    if click.in_window:
        click.open(message_window("Approved."), in_place=True)


async def open_form(click: Click, mode: str = "", typed: str = "") -> None:
    ref, mode = click.ref, mode or click.variant
    if mode not in forms.MODES:
        raise Refused(NOT_OURS)
    services = click.bot.services
    if mode != "change" and await services.replies.is_too_late(click.actor, ref):
        tree, _, private = await services.questions.read(click.actor, ref)
        node = tree.asked(ref.node)
        mode = "comment" if node.is_approval else mode
    elif mode == "comment":
        raise Refused("Only this approval's reviewers can comment, until its revision is ready.")
    else:
        tree, node, private = await services.questions.answerable(
            click.actor, ref, changing=mode == "change", adding_budget=mode == "budget"
        )
    earlier = node.question.answer_of(click.who.id)
    if mode == "change" and earlier is None:
        raise Refused("You have not answered this question yet.")
    if node.question.fields:
        draw = filling_in.rows_page if node.question.rows else filling_in.fields_form
        click.open(draw(tree, node, click.who.id, private))
        return
    form = forms.answer_form(tree, node, mode, earlier, typed, private)
    # A sent form does not say where it was opened, and its files may be refused after it has closed.
    about = f"{form['private_metadata']}|{click.channel or ''}|{click.reply_target.thread or ''}"
    form |= {"private_metadata": about}
    is_owed = any(person.id == click.who.id for person in node.question.missing)
    can_be_typed = is_owed and mode == "answer" and node.question.takes_typed_answers and not node.is_approval
    if can_be_typed and click.reply_target.thread:
        await click.open_or_ask_for_a_reply(form)
    else:
        click.open(form)


async def submitted(form: Form) -> Block | None:
    about, *opened_in = form.about.split("|", 2)
    ref, text = Ref.parse(about), form.text()
    node = await form.bot.services.questions.being_answered(form.actor, ref)
    mode, files = ref.extra, attachments(form.entry("files").get("files"))
    verdict = _VERDICTS.get(next(iter(picked(form.entry("verdict"))), mode), "answer")
    add_budget = node.label_of("add_budget") if node.decision and mode == "budget" else None
    choices = (add_budget,) if add_budget else _options(node, picked(form.entry("choices")))
    if verdict in ("changes", "reject") and not text:
        raise BadField("text", "Say why, so that the work can be put right.")
    # A form cannot show the files of an earlier answer, so editing it keeps them unless others replace them.
    earlier = node.question.answer_of(form.who.id) if node.question and mode == "change" else None
    kept = earlier.files if earlier and node.question and forms.is_edited(node.question, earlier) else ()
    if verdict == "answer" and not (choices or text or files or kept):
        raise BadField("text", "Give an answer first.")
    given = Answer(form.who.person, verdict, choices, text, kept)
    said = await give(form, ref, given, mode == "change", files, form.key, opened_in)
    return message_window(said) if said else None


async def close_now(click: Click) -> None:
    await click.bot.services.questions.close(click.actor, click.ref)


async def _answer(click: Click, verdict: Verdict, positions: Sequence[str] = ()) -> None:
    is_anonymous = False

    def given(node: AnyQuestion) -> Answer:
        nonlocal is_anonymous
        is_anonymous = node.question.anonymous
        return Answer(click.who.person, verdict, _options(node, positions))

    said = await click.bot.services.questions.answer(click.actor, click.ref, given)
    # A row in the outbox would outlive the poll, and tell who voted and in which order. A window needs none.
    if is_anonymous and click.channel:
        click.bot.later(tell_directly(click.bot, click.reply_target, said))
    else:
        await click.tell(said)


def _options(node: Node, positions: Sequence[str]) -> tuple[str, ...]:
    by_position = {str(at): text for at, text in enumerate(node.question.options if node.question else ())}
    if not by_position.keys() >= set(positions):
        raise Refused("That is not one of the options.")
    return tuple(text for at, text in by_position.items() if at in positions)


async def reassign(click: Click) -> None:
    await click.bot.services.questions.reassign(click.actor, click.ref, click.action["selected_user"])


async def invited(click: Click) -> None:
    ref = click.ref

    def call(confirmed: tuple[Tree, Node, Person]) -> list[OutgoingMessage]:
        tree, node, person = confirmed
        assert tree.run.place
        message = prerendered(handing_over.reassigned(node, f"{click.who.name} invited them.", [person]))
        key = f"{ref.run}:invited:{ref.node}:{ref.epoch}:{person.id}"
        return [OutgoingMessage(key, tree.run.place.channel, message, ref.run)]

    await click.bot.services.questions.confirm_invited(click.actor, ref, ref.extra, Receipt(replies=call))


async def open_private_form(click: Click) -> None:
    tree, node, person = await click.bot.services.questions.out_of_reach(
        click.actor, click.ref, click.ref.extra
    )
    click.open(forms.private_form(tree, node, person.id, person.name))


async def send_privately(form: Form) -> None:
    if not form.text():
        raise BadField("text", "Write what they should be asked.")
    ref = Ref.parse(form.about)
    await form.bot.services.questions.send_privately(form.actor, ref, ref.extra, form.text())


ROUTES = Routes(
    clicks={
        "choose": choose,
        "submit": submit_ticks,
        "unknown": dont_know,
        "approve": approve,
        "form": open_form,
        "close": close_now,
        "reassign": reassign,
        "invited": invited,
        "private": open_private_form,
    },
    forms={"answer": submitted, "private": send_privately},
)
