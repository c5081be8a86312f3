"""Sends one message, once: a send is recorded before it is tried, and looked for before it is repeated."""

import asyncio
import contextlib
import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import structlog
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from cordbot.engine.partitioned_worker import backoff
from cordbot.errors import Rejected, Throttled, Unavailable
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.api import Api, Json
from cordbot.interfaces.slack.delivery import rerouting
from cordbot.interfaces.slack.delivery.kinds import KINDS
from cordbot.interfaces.slack.delivery.parcels import EphemeralMessage, Upload, as_rows
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.pacing import Limit, Priority, at_priority, limits_of
from cordbot.interfaces.slack.people import is_user_id
from cordbot.interfaces.slack.views.blocks import Message, section
from cordbot.interfaces.slack.views.rich_text import without_tables
from cordbot.outbox_payloads import DraftAnswer, OutboxRow, PrivateReply
from cordbot.records import File
from cordbot.services.outbox import Outbox
from cordbot.tree.model import Place, Run

EVENT_TYPE = "cord_message"
CLOCK_SKEW = 300
UPLOAD_SECONDS = 300
# How long what follows a file waits for Slack to share it, and the longest pause between two looks.
SHARE_SECONDS = 60
MAX_SHARE_PAUSE = 4
# Slack's ways of saying that an edit will never work, though a new message might.
_UNEDITABLE = {"message_not_found", "edit_window_closed", "cant_update_message"}
log = structlog.get_logger()


def is_removal(row: OutboxRow) -> bool:
    return isinstance(row.payload, DraftAnswer) and row.payload.withdrawn


def limits_for(row: OutboxRow) -> list[Limit]:
    kind = KINDS[row.kind]
    if is_removal(row):
        return limits_of("chat.delete") if row.message_ts else []
    if isinstance(row.payload, PrivateReply) and row.payload.to.response_url:
        return []
    if kind.calls:
        return [limit for method in kind.calls for limit in limits_of(method)]
    if row.message_ts is None:
        return limits_of("chat.postMessage", row.channel)
    return limits_of("chat.update") + kind.edit_limits(row) if row.editable or kind.amend else []


def priority_of(row: OutboxRow) -> Priority:
    """Nobody is watching when a schedule fires, so its messages leave room for people's own runs."""
    if row.kind == "draft":
        return Priority.INTERACTIVE if is_removal(row) else Priority.LOW
    is_edit = row.message_ts is not None
    if not row.is_scheduled or is_user_id(row.channel) or (is_edit and row.kind != "card"):
        return Priority.ROUTINE if KINDS[row.kind].is_routine else Priority.INTERACTIVE
    is_progress = not row.run_has_ended and (is_edit or row.kind == "result")
    return Priority.LOW if is_progress else Priority.ROUTINE


async def send(bot: Bot, rows: Sequence[OutboxRow]) -> None:
    """Raises `Unavailable` if the rows must be tried again."""
    sending = _Sending(bot, rows)
    try:
        with at_priority(priority_of(rows[0])):
            await sending.go()
    except Rejected as refusal:
        if refusal.code in _UNEDITABLE and rows[0].message_ts:
            await bot.services.outbox.post_afresh(rows[0])
        elif not await rerouting.reroute(bot, rows, refusal.code, sending.place):
            log.error(
                "message cannot be delivered", run=rows[0].run_id, kind=rows[0].kind, error=str(refusal)
            )
            await bot.services.outbox.settle(
                rows, await rerouting.delivery_failure_notice(bot, rows[0], refusal.code)
            )


@dataclass
class _Sending:
    bot: Bot
    rows: Sequence[OutboxRow]
    # This is its run as it was when the send began.
    run: Run | None = None

    @property
    def outbox(self) -> Outbox:
        return self.bot.services.outbox

    @property
    def row(self) -> OutboxRow:
        return self.rows[0]

    @property
    def place(self) -> Place | None:
        return self.run.place if self.run else None

    async def go(self) -> None:
        row, kind = self.row, KINDS[self.row.kind]
        amend = kind.amend if row.epoch is None else None
        if row.message_ts and not (row.editable or amend):
            return await self.outbox.settle(self.rows)
        if row.run_id:
            self.run = replace((await self.bot.services.runs.view(row.run_id)).run)
        if is_removal(row):
            return await self._remove()
        await self._check_place()
        if row.attempt and (found := await self._look_for(row.attempt, await self._place())):
            # It may show an older revision, so an editable one stays pending.
            return await self.outbox.landed(self.rows, found, settled=not (row.editable or amend))
        if row.message_ts and amend:
            return await self._even_if_plainly(await amend(self.bot, row))
        match await kind.compose(self.bot, self.rows):
            case Message() as message:
                await self._even_if_plainly(message)
            case Upload() as upload:
                await self._upload(upload)
            case EphemeralMessage() as whisper:
                await self._whisper(whisper)
            case list() as instead:
                await self.outbox.settle(self.rows, instead)
        return None

    async def _place(self) -> Place:
        row = self.row
        if is_user_id(row.channel):
            return Place(await self.bot.people.dm(row.channel))
        return self.place or Place(row.channel)

    async def _check_place(self) -> None:
        if not is_user_id(self.row.channel):
            await self.bot.services.access.check_may_post((await self._place()).channel, self.run)

    async def _even_if_plainly(self, message: Message) -> None:
        deliver = self._edit if self.row.message_ts else self._post
        try:
            await deliver(message)
        except Rejected as refusal:
            if not refusal.code.startswith(("invalid_blocks", "msg_")):
                raise
            log.error("Slack refused a layout", run=self.row.run_id, kind=self.row.kind, error=refusal.code)
            if any(block["type"] == "table" for block in message.blocks):
                return await self._even_if_plainly(replace(message, blocks=without_tables(message.blocks)))
            controls = [block for block in message.blocks if block["type"] == "actions"]
            note = "_Slack refused the full layout. *Details*, on the run's card, has all of it._"
            await deliver(Message(message.text, [section(message.text), section(note), *controls]))

    async def _edit(self, message: Message) -> None:
        await self.bot.api.pacer.take(*KINDS[self.row.kind].edit_limits(self.row))
        channel = (await self._place()).channel
        # Edits notify nobody, so this is not shown.
        text = message.text.encode()[:3_000].decode(errors="ignore")
        await self.bot.api.call(
            "chat.update",
            channel=channel,
            ts=self.row.message_ts,
            text=text,
            blocks=message.blocks,
            parse="none",
        )
        await self.outbox.settle(self.rows)

    async def _post(self, message: Message) -> None:
        place, row = await self._place(), self.row
        # Whoever can read the message can read this, so it is only a digest.
        attempt = hashlib.sha256(f"{row.key}:{row.revision}".encode()).hexdigest()[:24]
        await self.outbox.attempting(self.rows, attempt)
        try:
            posted = await self.bot.api.call(
                "chat.postMessage",
                channel=place.channel,
                thread_ts=place.thread,
                text=message.text,
                blocks=message.blocks,
                metadata={"event_type": EVENT_TYPE, "event_payload": {"key": attempt, "kind": row.kind}},
                **private_replies.QUIETLY,
            )
        except (Throttled, Rejected):
            await self.outbox.attempting(self.rows, None)
            raise
        if place.thread and not posted["message"].get("thread_ts"):
            # Slack puts a reply to a deleted message into the channel itself.
            with contextlib.suppress(Rejected):
                await self.bot.api.call("chat.delete", channel=place.channel, ts=posted["ts"])
            raise Rejected("chat.postMessage", rerouting.THREAD_GONE)
        await self.outbox.landed(self.rows, posted["ts"])

    async def _remove(self) -> None:
        """Removing shows nobody anything, so it goes ahead where Cord may no longer post."""
        assert self.run
        row, message_ts = self.row, self.row.message_ts
        if row.attempt and not message_ts:
            place = next(each for each in reversed(self.run.places) if each.channel == row.channel)
            message_ts = await self._look_for(row.attempt, place)
        if message_ts:
            with contextlib.suppress(Rejected):  # It is gone already, or Cord is out of the channel.
                await self.bot.api.call("chat.delete", channel=row.channel, ts=message_ts)
        await self.outbox.removed(row)

    async def _upload(self, upload: Upload) -> None:
        api, file, place = self.bot.api, upload.file, await self._place()
        try:
            slot = await _put_in_a_slot(api, file)
            await self._check_place()  # An upload can take minutes.
            await self.outbox.attempting(self.rows, slot["file_id"])
            await api.call(
                "files.completeUploadExternal",
                files=[{"id": slot["file_id"], "title": file.name}],
                channel_id=place.channel,
                thread_ts=place.thread,
                initial_comment=upload.comment,
            )
        except Rejected as refusal:
            if refusal.code in rerouting.REASONS:
                raise
            await self.outbox.settle(self.rows, as_rows(self.row, await asyncio.to_thread(upload.instead)))
        else:
            await self._until_shared(slot["file_id"], self.bot.clock.now())
            await self.outbox.landed(self.rows, slot["file_id"])

    async def _until_shared(self, file_id: str, since: float) -> None:
        """Slack shares a file some time after it has accepted it, and the final must not get there first."""
        clock = self.bot.clock
        for looks in itertools.count():
            try:
                if (await self.bot.api.call("files.info", file=file_id))["file"].get("shares"):
                    return
            except Rejected:
                return  # It is gone, or was never completed.
            except Unavailable:
                pass
            if clock.now() >= since + SHARE_SECONDS:
                log.warning("Slack has not shared a file", run=self.row.run_id, file=file_id)
                return
            await clock.sleep(min(backoff(looks), MAX_SHARE_PAUSE))

    async def _whisper(self, whisper: EphemeralMessage) -> None:
        """Shows it where they acted if that can be done, or else sends it by DM."""
        # It cannot be looked for, so without this write a full disk would repeat it without end.
        await self.outbox.attempting(self.rows, None)
        if shown := await private_replies.whisper(self.bot, whisper.to, whisper.message):
            return await self.outbox.landed(self.rows, shown)
        return await self._post(whisper.message)

    async def _look_for(self, attempt: str, place: Place) -> str | None:
        if attempt.startswith("F"):  # A file's id. Any other attempt is in lower case.
            await self._until_shared(attempt, self.row.attempted_at or 0)
        oldest = f"{(self.row.attempted_at or 0) - CLOCK_SKEW:.6f}"
        method, thread = ("replies", {"ts": place.thread}) if place.thread else ("history", {})
        recent = self.bot.api.pages(
            f"conversations.{method}",
            "messages",
            channel=place.channel,
            oldest=oldest,
            include_all_metadata=True,
            **thread,
        )
        try:
            ours = [each async for each in recent if each.get("user") == self.bot.installation.user]
        except Rejected:
            return None  # Where Cord cannot look, twice is better than never.
        return next((each["ts"] for each in ours if attempt in _marks(each)), None)


@retry(retry=retry_if_exception_type(Rejected), stop=stop_after_attempt(3), reraise=True)
async def _put_in_a_slot(api: Api, file: File) -> Json:
    """One upload URL that refuses says little about the next, and giving up would lose the file."""
    slot = await api.call("files.getUploadURLExternal", filename=file.name, length=len(file.data))
    await api.post_to(slot["upload_url"], UPLOAD_SECONDS, data=file.data)
    return slot


def _marks(message: Json) -> list[str]:
    key = message.get("metadata", {}).get("event_payload", {}).get("key", "")
    return [key, *(file["id"] for file in message.get("files", []))]
