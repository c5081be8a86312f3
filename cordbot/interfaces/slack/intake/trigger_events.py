"""Hears the messages and reactions that set triggers off, and hands them to the service."""

from dataclasses import dataclass

from cordbot.errors import Refused, Rejected
from cordbot.interfaces.slack import private_replies, reading
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake.downloads import download_all
from cordbot.interfaces.slack.message_content import parse
from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.requests import StartSkipped, Task, attachments
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views import schedules as views
from cordbot.records import InboxItem, Schedule
from cordbot.services.inbox import InboxPayload
from cordbot.services.runs import Draft
from cordbot.services.transactions import Receipt
from cordbot.services.triggers import Occurrence, attach_quoted

_POSTS = (None, "bot_message", "file_share", "thread_broadcast")
_KEPT = ("ts", "thread_ts", "user", "bot_id", "text", "blocks", "attachments")


@dataclass(frozen=True)
class TriggerSetOff(InboxPayload):
    kind = "trigger"
    id: str
    channel: str
    ts: str
    # An app's message comes whole. One that a person reacted to must be fetched.
    message: Json | None = None
    reacted: str | None = None


@dataclass(frozen=True)
class IgnoredMention(InboxPayload):
    kind = "ignored_mention"
    channel: str
    app: str
    name: str
    user: str | None


def is_from_an_app(bot: Bot, message: Json) -> bool:
    """Cord's own messages never count. It may still be a person's, sent through that app."""
    home = bot.installation
    is_other = message.get("bot_id") not in (None, home.bot) and message.get("user") != home.user
    return is_other and message.get("subtype") in _POSTS


def app_name(message: Json) -> str:
    return str(message.get("username") or (message.get("bot_profile") or {}).get("name") or "An app")


async def hear_app(bot: Bot, channel: str, message: Json) -> None:
    if not is_from_an_app(bot, message):
        return
    parsed, ids = parse(message), {message["bot_id"], message.get("user")}
    text = "\n".join(part.text for part in parsed.parts)
    mentions_cord = any(f"<@{bot.installation.user}{end}" in text for end in "|>")
    kept = {name: message[name] for name in _KEPT if name in message}
    kept |= {"username": app_name(message), "files": attachments(message.get("files"))}
    has_trigger = False
    for trigger in await bot.services.triggers.in_channel(channel):
        if (condition := trigger.condition) and ids.intersection(condition.ids):
            has_trigger = True
            is_new = float(message["ts"]) >= trigger.created_at  # Older ones are read again after downtime.
            if (
                is_new
                and (mentions_cord or condition.kind == "post")
                and condition.is_met_by(reading.as_written(text))
            ):
                await _queue(bot, trigger, TriggerSetOff(trigger.id, channel, message["ts"], kept))
    if mentions_cord and not has_trigger and not await bot.services.triggers.is_explained(message["bot_id"]):
        ignored = IgnoredMention(channel, message["bot_id"], app_name(message), message.get("user"))
        await bot.services.inbox.add(f"{ignored.kind}:{channel}:{message['ts']}", ignored)


async def hear_reaction(bot: Bot, event: Json) -> None:
    item, emoji = event["item"], event["reaction"].partition("::")[0]  # A skin tone follows the colons.
    if item.get("type") != "message":
        return
    for trigger in await bot.services.triggers.in_channel(item["channel"]):
        if trigger.condition and (trigger.condition.kind, trigger.condition.name) == ("reaction", emoji):
            await _queue(
                bot, trigger, TriggerSetOff(trigger.id, item["channel"], item["ts"], reacted=event["user"])
            )


async def _queue(bot: Bot, trigger: Schedule, event: TriggerSetOff) -> None:
    """One trigger's events are carried out in order, so that a repeat finds the run that it repeats."""
    key = f"{event.kind}:{trigger.id}:{event.ts}:{event.reacted or ''}"
    await bot.services.inbox.add(key, event, (event.kind, trigger.id))


async def fire(bot: Bot, item: InboxItem) -> None:
    event = TriggerSetOff.parse(item.payload)
    if not (message := await _if_it_counts(bot, event)):
        return await bot.services.inbox.finish(Receipt(item))
    return await _fire(bot, event, message, Receipt(item))


async def start_skipped(task: Task[StartSkipped]) -> None:
    bot, request = task.bot, task.request
    trigger = await bot.services.triggers.to_start_by_hand(await task.author(), request.trigger)
    event = TriggerSetOff(trigger.id, trigger.channel, request.message_ts)
    if not (message := await _fetch(bot, event)):
        raise Refused("That message has been deleted, so nothing has started.")
    url = bot.installation.link(event.channel, message.get("thread_ts") or event.ts)
    await _fire(
        bot, event, message, task.receipt(replies.brief(f"Started, in <{url}|its thread>.")), by_hand=True
    )


async def _fire(
    bot: Bot, event: TriggerSetOff, message: Json, receipt: Receipt[None], by_hand: bool = False
) -> None:
    said, thread = await reading.read(bot, message, event.channel), message.get("thread_ts") or event.ts

    async def gather(draft: Draft) -> None:
        draft.background.append(said.ids)
        await attach_quoted(draft, await download_all(bot, said.files, event.channel, draft.files))
        if thread != event.ts:
            draft.context.append("That message is a reply. Read its thread if you need to.")
        draft.context.append(f"The thread: {bot.installation.link(event.channel, thread)}")

    author = said.author.name if said.author else app_name(message)
    seen = Occurrence(event.ts, thread, author, said.text, by_hand)
    await bot.services.triggers.fire(event.id, seen, gather, receipt)


async def _if_it_counts(bot: Bot, event: TriggerSetOff) -> Json | None:
    if event.message:
        return event.message if await _is_an_app(bot, event.message.get("user")) else None
    member = await bot.people.member(event.reacted or "", fresh=True)
    return await _fetch(bot, event) if member and member.is_full else None


async def _fetch(bot: Bot, event: TriggerSetOff) -> Json | None:
    try:
        thread = await bot.api.call("conversations.replies", channel=event.channel, ts=event.ts, limit=1)
    except Rejected:
        return None  # It has been deleted.
    return next((each for each in thread["messages"] if each["ts"] == event.ts), None)


async def _is_an_app(bot: Bot, user: str | None) -> bool:
    member = await bot.people.member(user) if user else None
    return member is None or member.bot


async def explain_to_an_admin(bot: Bot, item: InboxItem) -> None:
    ignored = IgnoredMention.parse(item.payload)
    if is_dm(ignored.channel) or not await _is_an_app(bot, ignored.user):
        return await bot.services.inbox.finish(Receipt(item))
    admins = [each for each in (await bot.people.roster()).values() if each.admin and each.is_full]
    # Cord's own admins come before the workspace's, and only one who can see the channel is of use.
    for admin in sorted(admins, key=lambda each: each.id not in bot.config.admins):
        if await bot.people.can_see(admin, ignored.channel):
            named = f"<@{ignored.user}>" if ignored.user else None
            notice = private_replies.prerendered(views.app_ignored(ignored.name, named, ignored.channel))
            return await bot.services.triggers.explain_once(ignored.app, admin.id, notice, Receipt(item))
    return await bot.services.inbox.finish(Receipt(item))
