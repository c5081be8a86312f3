"""Decides what a message means: a subcommand, a note to a live run, a new run, or perhaps an answer."""

from dataclasses import replace

from cordbot.errors import Refused
from cordbot.interfaces.slack import private_replies, reading
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake import notes_and_answers, start_run, subcommands, typed_replies
from cordbot.interfaces.slack.requests import Addressed, Overheard, Task
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Message, Ref
from cordbot.outbox_payloads import OutgoingMessage
from cordbot.records import Owed, RunSummary
from cordbot.services.questions import still_owing
from cordbot.services.reminders import MAX_IN_A_DIGEST, PendingQuestions, nearest_deadline_first
from cordbot.services.replies import Candidate
from cordbot.tree.model import Node, Place

MAX_MESSAGES_ABOVE = 10
_NOT_PASSED_ON = "Cord did not pass that on: the question no longer waits for you."


def anticipate(bot: Bot, key: str, request: Addressed) -> None:
    """Begins to recall for a request that has just been saved, if it is plainly a goal."""
    author = bot.people.best_guess({"id": request.user})
    if not (request.channel and author.is_full) or request.thread or request.has_material:
        return
    text = reading.without_own_mention(bot, request.text)
    # A goal's mentions are replaced by names, which must first be looked up.
    if text and not reading.has_mentions(text) and not subcommands.matching(text):
        start_run.recall_ahead(bot, key, author, Place(request.channel, request.ts), reading.as_written(text))


async def addressed(task: Task[Addressed]) -> None:
    request = task.request
    may_be_command = not request.no_command
    if await _under_private_question(task):
        return None
    if may_be_command and (found := subcommands.named_by(task)):
        subcommand, match = found
        # From somebody who is asked, "Search is done" is an answer, although it begins like a command.
        asked = await _without_a_press(task) if subcommand.free_text else []
        if not (await typed_replies.hear(task, asked, only_answers=True)).is_done:
            await subcommands.carry_out(task, subcommand, match)
        return None
    if (heard := await typed_replies.hear(task, await _without_a_press(task))).is_done:
        return None
    here, offered = await task.runs_in_thread(), [*heard.offers]
    if offered and not (await task.author()).is_full:
        return await _finish_with(task, offered)  # A guest cannot send notes.
    if live := _live_runs(request.user, [run for run in here if request.run in (None, run.id)]):
        # In a DM every reply is addressed to Cord, so "ok" there may well be an answer.
        may_be_slip = may_be_command and not (offered and request.direct)
        if may_be_slip and await subcommands.catch_mistyped(task, as_note=True):
            return None
        return await notes_and_answers.note(task, offered, live)
    if request.run:
        raise Refused("That run has ended, so it was not told.")
    if not here and (offered := await _answer_or_goal(task)):
        return await _finish_with(task, offered)
    if may_be_command and await subcommands.catch_mistyped(task):
        return None
    return await start_run.start(task)


async def _without_a_press(task: Task[Addressed]) -> list[Candidate]:
    """Whoever has answered with a button, and then mentions Cord, has something else to say."""
    asked = await typed_replies.candidates_in_thread(task)
    return [each for each in asked if not typed_replies.has_pressed(each, task.request.user)]


async def overheard(task: Task[Overheard]) -> None:
    heard = await typed_replies.hear(task, await typed_replies.candidates_in_thread(task))
    if heard.is_done:
        return
    live, offered = _live_runs(task.request.user, await task.runs_in_thread()), [*heard.offers]
    if live and not offered and task.request.user == live[0].requester:
        tree = await task.bot.services.runs.view(live[0].id)
        offer = replies.note_offer(tree, task.item.key)
        # Talk gets this offer once in a run, and a question gets it each time.
        key = f"{tree.run.id}:note-offer{f':{task.item.key}' if heard.is_for_the_run else ''}"
        offered = [private_replies.notice(task.reply_target, offer, key, tree.run.id)]
    await _finish_with(task, offered)


def _live_runs(author: str, here: list[RunSummary]) -> list[RunSummary]:
    """Returns the author's own first, and then the newest."""
    return sorted((run for run in here if not run.finished), key=lambda run: run.requester != author)


async def _finish_with(task: Task, offered: list[OutgoingMessage]) -> None:
    """An offer's button needs the reply's text later."""
    await task.bot.services.inbox.finish(task.receipt(offers=offered, keep=bool(offered)))


async def _under_private_question(task: Task) -> bool:
    """A reply under a question that was sent privately is never a new run."""
    user, thread = task.request.user, task.request.thread
    if not (thread and task.request.direct):
        return False
    if not (ref := await task.bot.services.questions.private_question_at(user, thread)):
        return False
    asked = [each for each in await task.bot.services.replies.candidates(user, [ref.run]) if each.ref == ref]
    if asked:
        _, _, text = await task.bot.services.questions.read(await task.actor(), ref)
        asked = [replace(asked[0], private=text)]
    if not (heard := await typed_replies.hear(task, asked)).is_done:
        is_owed = asked and asked[0].standing == "owed"
        why = "The question still waits for your answer." if is_owed else _NOT_PASSED_ON
        await _finish_with(task, [*heard.offers] or _to_author(task, replies.brief(why)))
    return True


async def _answer_or_goal(task: Task) -> list[OutgoingMessage]:
    """A DM outside any run's thread may be an answer, since people often answer below a message."""
    if not task.request.direct:
        return []
    is_reply = bool(task.request.thread) or await _is_below_a_digest(task)
    reminders = task.bot.services.reminders
    if not (is_reply or await reminders.has_private_questions(task.request.user)):
        return []
    pending = await reminders.pending_for(await task.author())
    owed = [
        each for each in pending.owed if pending.may_see(each) and (is_reply or each.asked in pending.private)
    ]
    if asked := await _answerable(pending, owed):
        return _to_author(task, replies.answer_or_goal(asked, task.item.key))
    return _to_author(task, replies.goal_offer(task.item.key)) if is_reply else []


async def _answerable(pending: PendingQuestions, owed: list[Owed]) -> list[tuple[Ref, str]]:
    """Returns them in the order of a digest, each with the text that this person may see."""
    found = []
    for each in nearest_deadline_first(each for each in owed if not each.is_anonymous):
        shown = await pending.show(each)
        if shown and _waits_for(shown.node, each.epoch, pending.member.id):
            found.append((Ref(*each.asked), pending.private.get(each.asked, shown.node.goal)))
        if len(found) == MAX_IN_A_DIGEST:
            break
    return found


async def _is_below_a_digest(task: Task) -> bool:
    """Only their own messages may lie between, and none of those may have started a run."""
    bot, request = task.bot, task.request
    had_one_lately = await bot.services.reminders.was_reminded_lately(request.user)
    if not (had_one_lately or await bot.services.reminders.owes_answers(request.user)):
        return False
    where = {"channel": request.channel, "latest": request.ts, "limit": MAX_MESSAGES_ABOVE}
    if not (above := await bot.api.if_prompt("conversations.history", **where, include_all_metadata=True)):
        return had_one_lately
    for message in above["messages"]:
        if message.get("user") != request.user or message.get("reply_count"):
            return _is_a_digest(message)
    return False


def _is_a_digest(message: Json) -> bool:
    return bool(message.get("metadata", {}).get("event_payload", {}).get("kind") == "reminder")


def _waits_for(node: Node, epoch: int | None, user: str) -> bool:
    return not node.decision and any(person.id == user for person in still_owing(node, epoch))


def _to_author(task: Task, message: Message) -> list[OutgoingMessage]:
    return [private_replies.notice(task.reply_target, message)]
