"""Acts on a message from somebody who has been asked a question."""

from collections.abc import Sequence
from dataclasses import dataclass

from cordbot.errors import Refused
from cordbot.interfaces.slack import private_replies, reading
from cordbot.interfaces.slack.intake.downloads import download_all
from cordbot.interfaces.slack.message_content import file_name
from cordbot.interfaces.slack.reading import Reading
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import replies, typed_replies
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.outbox_payloads import OutgoingMessage
from cordbot.services.replies import Candidate, TypedReply, Understood
from cordbot.services.transactions import Receipt
from cordbot.tree.model import Person
from cordbot.tree.typed_replies import Standing

# The model is shown this many earlier messages, if they are this recent.
MAX_BEFORE, BEFORE_SECONDS = 4, 15 * 60


@dataclass(frozen=True)
class Heard:
    """Says whether the message has been dealt with. If not, it has the offers to send with what is done."""

    is_done: bool = False
    offers: Sequence[OutgoingMessage] = ()
    # It asks something that only the run can tell.
    is_for_the_run: bool = False


async def candidates_in_thread(task: Task) -> list[Candidate]:
    runs = [run.id for run in await task.runs_in_thread()]
    return await task.bot.services.replies.candidates(task.request.user, runs, task.request.ts or "")


async def hear_edit(task: Task) -> bool:
    """An answer or a remark follows its message. Returns False if the edit may still be for somebody else."""
    candidates, message = await candidates_in_thread(task), task.request.ts or ""
    if not (counted := [asked for asked in candidates if asked.counts(task.request.user, message)]):
        remarked = [asked for asked in candidates if asked.remark_in(message)]
        return (await hear(task, remarked, only_answers=True)).is_done
    if not (heard := await hear(task, counted)).is_done:
        unchanged = (
            () if heard.offers else replies.told("Your answer still reads as it did before that edit.")
        )
        await task.bot.services.inbox.finish(task.receipt(*unchanged, offers=heard.offers, keep=True))
    return True


def typed_reply(by: Person, message: str, said: Reading) -> TypedReply:
    mentioned = tuple(dict.fromkeys((*said.mentioned, *said.mentioned_in_extras)))
    return TypedReply(by, message, said.as_reply, mentioned, tuple(map(file_name, said.files)))


async def hear(task: Task, candidates: Sequence[Candidate], only_answers: bool = False) -> Heard:
    """With `only_answers`, anything else that the message says is kept and gets no reply."""
    bot, request = task.bot, task.request
    # A button has already said what was meant, and a slash command is no reply.
    if not (candidates and request.ts) or request.clicked_at:
        return Heard()
    said = await reading.read_request(bot, request, request.channel)
    reply = typed_reply((await task.author()).person, request.ts, said)
    if not (reply.text or reply.file_names):
        return Heard()
    if request.through_app:
        # An app may write in somebody's name without their having read the question.
        understood = Understood("offer", candidates)
    else:
        understood = await bot.services.replies.understand(reply, candidates, await _before(task))
    about = understood.about
    if understood.action == "count":
        await _count(task, understood, reply, said)
        return Heard(is_done=True)
    await bot.services.replies.keep_unconfirmed(reply, understood)
    if only_answers and not understood.is_answer:
        return Heard()
    if understood.action == "explain":
        return await _explain(task, about[0], reply)
    if understood.action == "hand_on":
        to = understood.hand_to and await bot.people.member(understood.hand_to.id)
        offer = typed_replies.hand_off_offer(about, to.person if to else None, task.item.key)
        await task.finish(offer, keep=True)
        return Heard(is_done=True)
    if understood.is_answer:
        # A vote that was typed in vain is not kept beside its voter's id.
        keep = not all(each.node.question.anonymous for each in about)
        await task.finish(typed_replies.answer_offer(about, task.item.key), keep=keep)
        return Heard(is_done=True)
    # Somebody who has pressed a button is not asked about everything that they say afterwards.
    doubtful = [
        each for each in about if understood.action == "offer" and not has_pressed(each, request.user)
    ]
    if not doubtful:
        return Heard()
    return Heard(offers=[_to_author(task, typed_replies.answer_offer(doubtful, task.item.key))])


def has_pressed(asked: Candidate, user: str) -> bool:
    return asked.parts_by(user) == ()


async def _count(task: Task, understood: Understood, reply: TypedReply, said: Reading) -> None:
    bot, asked, given, message = task.bot, understood.about[0], understood.answer, task.request.ts
    place = (await bot.services.runs.view(asked.ref.run)).run.place
    assert given and message and place
    attached = await download_all(bot, said.files, place.channel)

    def told(standing: Standing) -> list[Message]:
        gaps = replies.told(" ".join(attached.gaps)) if attached.gaps else []
        return [typed_replies.counted(asked, standing, given, message), *gaps]

    try:
        await bot.services.replies.count(asked.ref, given, message, attached, task.receipt(about=told))
    except Refused as refusal:
        await bot.services.replies.keep_unconfirmed(reply, understood)
        await task.finish(*replies.told(f"That reply did not count. {refusal}"))


async def _explain(task: Task, asked: Candidate, reply: TypedReply) -> Heard:
    bot, request, node = task.bot, task.request, asked.node
    explained = await bot.services.replies.explain(await task.actor(), asked, reply)
    run = (await bot.services.runs.view(asked.ref.run)).run
    assert run.place
    if explained:
        message = typed_replies.explanation(node, reply.by, explained)
    elif asked.private:
        message = typed_replies.asked_privately(node, reply.by, run.requester, reply.text)
    elif request.user == run.requester.id:
        return Heard(is_for_the_run=True)
    else:
        message = typed_replies.cannot_explain(node, reply.by, run.requester, reply.text)
    to = request.user if asked.private and explained else run.place.channel
    key = f"{run.id}:explained:{task.item.key}"
    posted = OutgoingMessage(key, to, private_replies.prerendered(message), run.id)
    passed_on = (
        replies.told(f"Cord has asked {run.requester.name}.") if asked.private and not explained else ()
    )
    receipt: Receipt[None] = task.receipt(*passed_on, offers=[posted])
    await bot.services.inbox.finish(receipt)
    return Heard(is_done=True)


async def _before(task: Task) -> list[str]:
    """A "yes" may answer a colleague. Without these messages the model only knows less."""
    bot, request = task.bot, task.request
    assert request.ts
    oldest = float(request.ts) - BEFORE_SECONDS
    where = {"channel": request.channel, "ts": request.thread, "latest": request.ts, "limit": 200}
    found = await bot.api.if_prompt("conversations.replies", oldest=f"{oldest:.6f}", **where)
    recent = [
        each for each in (found or {}).get("messages", ()) if oldest < float(each["ts"]) < float(request.ts)
    ]
    # Cord's own blocks are long, and its notification text says what each was.
    brief = [
        {"user": each["user"], "text": each.get("text", "")}
        if each.get("user") == bot.installation.user
        else each
        for each in recent[-MAX_BEFORE:]
    ]
    readings = await reading.read_all(bot, brief, request.channel)
    return [f"{each.author.name if each.author else 'An app'}: {each.text}" for each in readings]


def _to_author(task: Task, message: Message) -> OutgoingMessage:
    return private_replies.notice(task.reply_target, message)
