"""What a person can do on the page. Each act goes through the fake Slack, as a real click would."""

import csv
import html
import io
import re
from typing import Annotated, Any, Literal

from pydantic import Base64Bytes, BaseModel, Field, TypeAdapter

from cordbot.sandbox.slack import Ack, Channel, Control, FakeSlack, File, Message, NotPossible, User, View
from cordbot.sandbox.slack.content import unescape

YEAR = 366 * 24 * 3600
# The size of Slack's table block.
MAX_ROWS, MAX_COLUMNS, MAX_TABLE_TEXT = 100, 20, 10_000


class Upload(BaseModel):
    name: str
    data: Base64Bytes


class Send(BaseModel):
    act: Literal["send"]
    channel: str
    text: str
    thread: str | None = None
    files: list[Upload] = []
    table: str = ""  # Tab-separated, as a spreadsheet puts it on the clipboard.


class Forward(BaseModel):
    act: Literal["forward"]
    ts: str
    channel: str
    text: str


class Edit(BaseModel):
    act: Literal["edit"]
    ts: str
    text: str


class Button(BaseModel):
    label: str
    value: str | None = None
    style: str | None = None


class Use(BaseModel):
    """Operate a control of a view, or else of the message `ts`."""

    act: Literal["use"]
    view: str | None = None
    ts: str | None = None
    block: str
    action: str
    # Slack's client sends a button as it drew it, so a click outlives an edit of its message.
    button: Button | None = None
    value: str | list[str] | None = None
    files: list[Upload] = []


class OnMessage(BaseModel):
    act: Literal["shortcut", "delete"]
    ts: str


class OnModal(BaseModel):
    act: Literal["submit", "close"]
    view: str


class OpenHome(BaseModel):
    act: Literal["home"]


class Advance(BaseModel):
    act: Literal["advance"]
    seconds: Annotated[float, Field(gt=0, le=YEAR)]


class Read(BaseModel):
    act: Literal["read"]
    seen: list[str]


Act = Send | Forward | Edit | Use | OnMessage | OnModal | OpenHome | Advance | Read
ACTS: TypeAdapter[Act] = TypeAdapter(Annotated[Act, Field(discriminator="act")])


async def perform(slack: FakeSlack, user: User, act: Act, read: set[str]) -> Ack:
    match act:
        case Send():
            return await _send(slack, user, act)
        case Forward():
            original, channel = _message(slack, user, act.ts), _channel(slack, user, act.channel)
            await slack.forward(user, original, channel, _typed(act.text))
        case Edit():
            message = _message(slack, user, act.ts)
            if not (act.text.strip() or message.files or message.attachments):
                raise NotPossible("Type a message first.")
            await slack.edit(user, message, _typed(act.text))
        case Use():
            return await _use(slack, user, act)
        case OnMessage(act="shortcut"):
            return await slack.shortcut(user, _message(slack, user, act.ts))
        case OnMessage():
            await slack.delete(user, _message(slack, user, act.ts))
        case OnModal(act="submit"):
            return await slack.submit(user, view=_view(slack, user, act.view))
        case OnModal():
            _view(slack, user, act.view)
            return await slack.close_modal(user)
        case OpenHome():
            return await slack.open_home(user)
        case Advance():
            slack.clock.advance(act.seconds)
        case Read():
            read.update(act.seen)
    slack.touch()
    return Ack()


async def _send(slack: FakeSlack, user: User, act: Send) -> Ack:
    channel, text = _channel(slack, user, act.channel), _typed(act.text)
    if not (command := re.fullmatch(r"(/[\w-]+)(?:\s+(.*))?", text, re.S)):
        if not (text or act.files or act.table):
            raise NotPossible("Type a message first.")
        await slack.say(
            user, channel, text, act.thread, _files(slack, user, act.files), table=_rows(act.table)
        )
        return Ack()
    name, rest = command.groups("")
    if name == "/invite":
        return _invite(slack, user, channel, rest)
    if name == "/alert":
        return await _alert(slack, channel, rest)
    if name != "/cord":
        raise NotPossible(f"{name} is not a command here. There are /cord, /invite and /alert.")
    if act.thread or act.files or act.table:
        raise NotPossible("Slack has no /cord in threads or with files or tables. Mention @Cord instead.")
    return await slack.command(user, channel, rest)


def _typed(text: str) -> str:
    return re.sub(r"(?<!\w)@Cord\b", "@cord", text.strip())


def _rows(table: str) -> list[list[str]]:
    if len(table) <= MAX_TABLE_TEXT:
        rows = [row for row in csv.reader(io.StringIO(table, newline=""), "excel-tab") if row]
        if len(rows) <= MAX_ROWS and all(len(row) <= MAX_COLUMNS for row in rows):
            return rows
    raise NotPossible(
        f"A table holds {MAX_ROWS} rows, {MAX_COLUMNS} columns and {MAX_TABLE_TEXT:,} characters. "
        "Attach a larger one as a file."
    )


async def _alert(slack: FakeSlack, channel: Channel, text: str) -> Ack:
    """Slack has no such command. It lets a visitor play the monitoring app, to set off a trigger."""
    app = next((each for each in slack.users.values() if each.bot and each is not slack.bot), None)
    if not (app and text):
        raise NotPossible("Say what the monitoring app should post, like this: /alert SEV1: checkout is down")
    await slack.alert(app, channel, html.escape(text, quote=False))
    return Ack()


def _invite(slack: FakeSlack, user: User, channel: Channel, handle: str) -> Ack:
    invited = next((each for each in slack.users.values() if f"@{each.name}" == handle), None)
    if not invited or channel.direct or user.guest:
        raise NotPossible("A full member can invite one person to a channel, like this: /invite @legal")
    channel.members.add(invited.id)
    slack.store(channel, invited.id, text=f"_was added to #{channel.name} by {user.name}._")
    return Ack()


async def _use(slack: FakeSlack, user: User, act: Use) -> Ack:
    surface = _view(slack, user, act.view) if act.view else _message(slack, user, act.ts)
    if button := act.button:
        text = {"type": "plain_text", "text": button.label}
        element = {"type": "button", "action_id": act.action, "text": text}
        element |= button.model_dump(include={"value", "style"}, exclude_none=True)
        return await slack.use(user, surface, Control({"type": "actions", "block_id": act.block}, element))
    control = next((each for each in surface.controls if each.key == (act.block, act.action)), None)
    if not control:
        raise NotPossible("That changed just as you used it. Try again.")
    given = _files(slack, user, act.files) if control.type == "file_input" else _labels(control, act.value)
    return await slack.use(user, surface, control, given)


def _labels(control: Control, value: str | list[str] | None) -> Any:
    """The page names options by value, and the fake Slack by label."""
    if isinstance(value, list):
        return [_labels(control, each) for each in value]
    groups = control.element.get("option_groups", [control.element])
    labels = {each["value"]: each["text"]["text"] for group in groups for each in group.get("options", [])}
    return unescape(labels[value]) if value in labels else value


def _files(slack: FakeSlack, user: User, uploads: list[Upload]) -> list[File]:
    return [slack.add_file(user, upload.name, upload.data) for upload in uploads]


def _channel(slack: FakeSlack, user: User, channel_id: str) -> Channel:
    channel = slack.channels.get(channel_id)
    if not (channel and slack.can_see(user, channel)):
        raise NotPossible("That channel is not there any more.")
    return channel


def _message(slack: FakeSlack, user: User, ts: str | None) -> Message:
    posted = (channel.history[ts] for channel in slack.channels.values() if ts in channel.history)
    private = (message for message in slack.ephemerals(user) if message.ts == ts)
    if message := next(posted, None) or next(private, None):
        return message
    raise NotPossible("That message is not there any more.")


def _view(slack: FakeSlack, user: User, view_id: str) -> View:
    for view in (slack.modal(user), slack.home(user)):
        if view and view.id == view_id:
            return view
    raise NotPossible("That form is not open any more.")
