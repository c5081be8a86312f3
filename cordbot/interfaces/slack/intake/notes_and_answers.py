"""Passes a note, an edit, or an answer that comes with files on to its live run."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from cordbot.errors import ChatFailure
from cordbot.interfaces.slack import reading
from cordbot.interfaces.slack.intake import start_run, typed_replies
from cordbot.interfaces.slack.intake.downloads import download_all
from cordbot.interfaces.slack.reading import Reading
from cordbot.interfaces.slack.requests import Addressed, AnswerWithFiles, Edited, Task
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Message, Ref
from cordbot.interfaces.slack.views.typed_replies import became
from cordbot.outbox_payloads import OutgoingMessage
from cordbot.records import File, RunSummary
from cordbot.services import access
from cordbot.services.runs import Attachments, Note
from cordbot.services.transactions import Receipt
from cordbot.tree.model import Answer
from cordbot.tree.tool_fields import MAX_GOAL
from cordbot.tree.tree import Tree
from cordbot.tree.typed_replies import Standing

MAX_MESSAGES_WITH_NOTE = 20
# The note is urgent, since questions go out until it arrives.
THREAD_SECONDS = 2
# The kinds of request that one message can have been, each under its own key.
_MESSAGE_KINDS = ("addressed", "overheard", "start", "goal:addressed")


async def note(task: Task[Addressed], offered: Sequence[OutgoingMessage], live: Sequence[RunSummary]) -> None:
    """It goes to the first of the `live` runs that it could be for."""
    bot, by, channel, run_id = task.bot, await task.actor(), await task.conversation(), live[0].id
    access.check_full_member(by.member)
    said = await reading.read_request(bot, task.request, channel)
    if not (said.text or said.files):
        return await task.finish(*replies.told("Say what Cord should know, and mention it again."))
    attached = await download_all(bot, said.files, channel)
    if (tree := await bot.services.runs.view(run_id)).finished:
        return await start_run.start(task)
    noted = replace(_as_note(said, attached), thread=await _talk_before(task, tree))
    # The note is kept with its run's id, so that an edit can follow it there.
    receipt: Receipt[None] = task.remembering(noted_to=run_id).receipt(
        *([replies.passed_on(live[0], live[1:], task.item.key)] if len(live) > 1 or not offered else []),
        *(replies.told(" ".join(attached.gaps)) if attached.gaps else ()),
        offers=offered,
        keep=True,
    )
    return await bot.services.runs.note(by, run_id, noted, receipt)


async def _talk_before(task: Task[Addressed], tree: Tree) -> str:
    """Returns the thread's latest messages that the run has not had, for a note such as "see above"."""
    bot, request = task.bot, task.request
    if not (request.channel and request.thread and request.ts) or bot.people.is_dm(request.channel):
        return ""
    try:
        async with asyncio.timeout(THREAD_SECONDS):
            messages = await reading.thread_messages(
                bot, request.channel, request.thread, tree.run.created_at
            )
            earlier = [
                each for each in messages if tree.run.created_at < float(each["ts"]) < float(request.ts)
            ]
            # An earlier mention of Cord was a note, which brought what came before it.
            own = f"<@{bot.installation.user}"
            new = [*takewhile(lambda each: own not in each.get("text", ""), reversed(earlier))]
            shown = new[:MAX_MESSAGES_WITH_NOTE][::-1]
            readings = await reading.read_all(bot, shown, request.channel)
    except (ChatFailure, TimeoutError):
        return "Slack did not let Cord read the messages before this note."
    if not shown:
        return ""
    # Agents may not fetch a link that an app or a preview brought.
    inert = [replace(each, extras=each.inert_extras) for each in readings]
    return reading.transcript(shown, inert, tree.run.timezone)[-MAX_GOAL // 2 :]


def _as_note(said: Reading, attached: Attachments) -> Note:
    text = said.as_reply
    if said.extras and len(text) > MAX_GOAL // 2:
        text = said.words
        attached.files.append(File("note.txt", "text/plain", said.extras.encode()))
    return Note("\n".join(filter(None, (text, said.ids))), attached)


async def edited(task: Task[Edited]) -> None:
    """Corrects the runs that the message started or was a note to, and the copy that a button would use."""
    if await typed_replies.hear_edit(task):
        return
    services, request = task.bot.services, task.request
    own = [f"{kind}:{request.channel}:{request.ts}" for kind in _MESSAGE_KINDS]
    keys = [*own, *(f"note:{run.id}:{key}" for run in await task.runs_in_thread() for key in own)]
    copies = await services.inbox.kept(Addressed, request.user, *keys)
    noted = [copy.noted_to for copy in copies if copy.noted_to and copy.message != request.message]
    started = await services.runs.started_by(own)
    corrections = {
        run_id: correction
        for run_id in dict.fromkeys([*noted, *started])
        if (correction := await _correction(task, await services.runs.view(run_id), run_id in started))
    }
    content = {"text": request.text, "files": request.files, "attachments": request.attachments}
    told = replies.told("Your edit was passed on to the run.") if corrections else ()
    receipt: Receipt[None] = task.receipt(*told)
    receipt = replace(receipt, edits=dict.fromkeys(keys, content))
    if corrections:
        await services.runs.correct(await task.actor(), corrections, receipt)
    else:
        await services.inbox.finish(receipt)


async def _correction(task: Task, tree: Tree, is_request: bool) -> Note | None:
    if tree.finished:
        return None
    said = await reading.read_request(task.bot, task.request, task.request.channel)
    goal = said.words.strip()
    # The run may have started from the edited text. After an earlier correction, that text is news again.
    is_known = goal == tree.root.goal and said.extras in tree.root.prompt and not tree.root.notes
    if not said.text or (is_request and (is_known or not goal)):
        return None
    return replace(
        _as_note(said, Attachments()), new_goal=goal if is_request else None, mentioned=said.mentioned
    )


async def answer_with_files(task: Task[AnswerWithFiles]) -> None:
    bot, request, by = task.bot, task.request, await task.actor()
    ref = Ref.parse(request.ref)
    place = (await bot.services.runs.view(ref.run)).run.place
    assert place
    attached = await download_all(bot, request.files, place.channel)

    def told(said: str) -> list[Message]:
        return [each for words in (said, " ".join(attached.gaps)) if words for each in replies.told(words)]

    given = Answer(by.person, "answer", request.choices, request.text, mentioned=request.mentioned)
    if request.reply_ts or await bot.services.replies.is_too_late(by, ref):
        node = await bot.services.questions.being_answered(by, ref)
        receipt: Receipt[Standing] = task.receipt(about=lambda standing: told(became(node, standing)))
        await bot.services.replies.count(ref, given, request.reply_ts, attached, receipt)
        return
    await bot.services.questions.answer(by, ref, given, request.changing, attached, task.receipt(about=told))
