"""Messages and mentions, and the buttons with which people say what they meant by one."""

from dataclasses import replace
from functools import partial

from cordbot.errors import Refused, StoreError
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake import catching_up
from cordbot.interfaces.slack.intake.route_message import hear, hear_edit, is_addressed
from cordbot.interfaces.slack.intake.typed_replies import typed_reply
from cordbot.interfaces.slack.listeners import questions, schedules
from cordbot.interfaces.slack.listeners.interaction import Click, Routes, promptly
from cordbot.interfaces.slack.reading import read, read_unnamed, without_own_mention
from cordbot.interfaces.slack.requests import Addressed, AnswerWithFiles, Request, Start, attachments, receive
from cordbot.interfaces.slack.views.blocks import NOT_OURS
from cordbot.interfaces.slack.views.typed_replies import became
from cordbot.outbox_payloads import ReplyTarget
from cordbot.services import access
from cordbot.tree.model import QuestionNode

_UNSAVED = "Cord cannot save anything just now. It will read your message as soon as it can."


async def message(bot: Bot, event: Json) -> None:
    try:
        await _take(bot, event)
    except StoreError:
        _put_off(bot, event)
        raise  # Without an ack, Slack sends it again.
    catching_up.note_heard(bot)


def _put_off(bot: Bot, event: Json) -> None:
    """Slack's own retries end after minutes, which a full disk may outlast."""
    if not bot.event_gaps.unsaved:
        bot.later(catching_up.once_saving_works(bot, float(event["ts"])))
    channel, seen = event["channel"], (event["channel"], event["ts"])
    if seen not in bot.event_gaps.unsaved and is_addressed(bot, channel, event):
        to = ReplyTarget(event["user"], channel, event.get("thread_ts"), at=float(event["ts"]))
        bot.later(private_replies.tell_directly(bot, to, _UNSAVED))
    bot.event_gaps.unsaved.add(seen)


async def _take(bot: Bot, event: Json) -> None:
    changed = event.get("message", {})
    gone = event.get("deleted_ts") or (changed.get("subtype") == "tombstone" and changed["ts"])
    if changed and not gone:
        return await hear_edit(bot, event["channel"], changed, event.get("previous_message"))
    if event["type"] == "app_mention" and event.get("edited"):
        return None  # The same edit comes as a change, which also says what the message was before.
    if not gone:
        return await hear(bot, event["channel"], event)
    return await bot.services.outbox.repost_deleted(event["channel"], gone)


async def use_as_answer(click: Click) -> None:
    reply = await kept_request(click, click.ref.extra)
    message = reply.message | {"text": without_own_mention(click.bot, reply.text)}
    node = await click.bot.services.questions.being_answered(click.actor, click.ref)
    written = await promptly(click.bot, read(click.bot, message, None)) or read_unnamed(message)
    services, typed = click.bot.services, typed_reply(click.who.person, reply.ts or click.ref.extra, written)
    if not isinstance(node, QuestionNode):
        raise Refused(NOT_OURS)
    if node.is_approval and not await services.replies.is_too_late(click.actor, click.ref):
        # "Fine, but…" is no approval until its author says so.
        return await questions.open_form(click, "decide", typed.text)
    given = typed.as_answer(node)
    if not written.files:
        standing = await services.replies.count(click.ref, given, typed.message)
        rest = " Its fields are not filled in: Change answer opens them."
        is_bare = standing == "owed" and node.question.fields
        return await click.tell(became(node, standing) + (rest if is_bare else ""))
    with_files = AnswerWithFiles(
        click.who.id,
        click.channel,
        given.text,
        encoded=False,
        thread=click.reply_target.thread,
        files=attachments(written.files),
        opened_in=click.channel,
        ref=str(click.ref),
        changing=False,
        reply_ts=typed.message,
        choices=given.choices,
        mentioned=given.mentioned,
    )
    return await receive(click.bot, f"answer:{click.ref}", with_files)


async def undo_reply(click: Click) -> None:
    await click.bot.services.replies.undo(click.actor, click.ref, click.ref.extra)
    await click.tell("Undone. That message no longer counts.")


async def hand_on(click: Click) -> None:
    await click.bot.services.questions.reassign(click.actor, click.ref, click.ref.extra)


async def _take_reply_as(kind: type[Request], click: Click) -> None:
    reply = (await kept_request(click, click.ref.extra)).again_as(kind, click.bot.clock.now())
    await receive(click.bot, f"{reply.kind}:{reply.channel}:{reply.ts}", reply)


async def run_as_goal(click: Click) -> None:
    await _take_again(click, await kept_request(click, click.action["value"]), "goal", no_command=True)


async def run_as_command(click: Click) -> None:
    """Only the first of a request's suggestions to be pressed counts, so it cannot make two schedules."""
    request = await kept_request(click, click.action["value"])
    commands = {str(at): text for at, text in enumerate(request.commands)}
    if click.variant not in commands:
        raise Refused(NOT_OURS)
    await _take_again(click, replace(request, text=commands[click.variant]), "command")


async def open_as_schedule(click: Click) -> None:
    access.check_full_member(click.who)
    typed = {"text": (await kept_request(click, click.action["value"])).goal}
    goal = (await promptly(click.bot, read(click.bot, typed, click.channel)) or read_unnamed(typed)).words
    click.open(await schedules.blank_form(click.bot, click.who, click.channel, goal))


async def note_to_run(click: Click) -> None:
    ref = click.ref
    await _take_again(
        click, await kept_request(click, ref.extra), f"note:{ref.run}", no_command=True, run=ref.run
    )


async def _take_again(
    click: Click, request: Request, meaning: str, no_command: bool = False, run: str | None = None
) -> None:
    """However often its button is pressed, a request is taken once in each meaning."""
    again = request.again_as(Addressed, click.bot.clock.now())
    again = replace(again, response_url=click.body.get("response_url"), no_command=no_command, run=run)
    await receive(click.bot, f"{meaning}:{click.action['value']}", again)


async def kept_request(click: Click, key: str) -> Addressed:
    if not (kept := await click.bot.services.inbox.kept(Addressed, click.who.id, key)):
        raise Refused("Cord no longer has that reply. Please write it again.")
    return kept[0]


ROUTES = Routes(
    clicks={
        "as_goal": run_as_goal,
        "meant": run_as_command,
        "as_schedule": open_as_schedule,
        "note_to": note_to_run,
        "use": use_as_answer,
        "undo_reply": undo_reply,
        "hand_on": hand_on,
        "send": partial(_take_reply_as, Addressed),
        "dm_goal": partial(_take_reply_as, Start),
    },
    events={"message": message, "app_mention": message},
)
