"""A person typing: commands, messages, edits and the message shortcut."""

import contextlib
from collections.abc import Iterator, Sequence

from . import content
from .content import Json
from .errors import NotPossible, SlackError
from .gateway import record_failure
from .input_values import Files, attach
from .installation import Installation
from .methods import Args, chat
from .model import CANVAS, Ack, Call, Channel, File, Message, User
from .shapes import canvas_link, channel_label, forward_json, message_json, present, table_json, view_json

COMMAND = "/cord"


class Talking(Installation):
    async def command(self, user: User, channel: Channel, text: str = "") -> Ack:
        """Send `/cord text`."""
        self._require_own_member(user, channel)
        ack = await self.delivery.send(
            "slash_commands",
            {
                "command": COMMAND,
                "text": content.encode(text, self.handles(), with_names=True),
                "team_id": self.claimed_team_id,
                "team_domain": self.domain,
                "channel_id": channel.id,
                "channel_name": channel_label(channel),
                "user_id": user.id,
                "user_name": user.name,
                "api_app_id": self.app_id,
                "is_enterprise_install": "false",
                "trigger_id": self.new_trigger(user),
                "response_url": self.new_response_url(user, channel),
            },
        )
        if ack.payload.get("text") or ack.payload.get("blocks"):
            with self._judging(ack):
                chat.reply(self, channel, user.id, Args(ack.payload))
        return ack

    async def say(
        self,
        user: User,
        channel: Channel,
        text: str,
        thread_ts: str | None = None,
        files: Files | None = None,
        broadcast: bool = False,
        *,
        table: Sequence[Sequence[str]] = (),
        through: User | None = None,
        blocks: Sequence[Json] = (),
        attachments: Sequence[Json] = (),
        overrides: Json | None = None,
    ) -> Message:
        """`@cord` or `slack.bot.mention` in the text mentions the bot. `files` maps names to bytes.

        `table` is pasted below the text. `through` is an app that sends it with the person's own token.
        """
        sender = {"bot_id": through.bot_id, "app_id": f"A{through.id[1:]}"} if through else {}
        if user.deleted or user.id not in channel.members or channel.archived:
            raise NotPossible(f"{user.name} cannot write in #{channel.name}")
        if thread_ts and thread_ts not in channel.history:
            raise NotPossible(f"#{channel.name} has no message {thread_ts}")
        message = self.store(
            channel,
            user.id,
            text=content.encode(text, self.handles()),
            thread_ts=thread_ts and (channel.history[thread_ts].thread_ts or thread_ts),
            files=attach(self, user, files or []),
            broadcast=broadcast,
            blocks=list(blocks),
            attachments=[*([table_json(table)] if table else []), *attachments],
            overrides=sender | (overrides or {}),
        )
        message.acks = await self.announce(self.events_for(message))
        return message

    async def forward(
        self, user: User, original: Message, channel: Channel, text: str = "", thread_ts: str | None = None
    ) -> Message:
        self._require_sight(user, original)
        return await self.say(user, channel, text, thread_ts, attachments=[forward_json(self, original)])

    async def alert(
        self,
        app: User,
        channel: Channel,
        text: str = "",
        *,
        blocks: Sequence[Json] = (),
        attachments: Sequence[Json] = (),
        thread_ts: str | None = None,
    ) -> Message:
        """Post as a webhook or a workflow does, with no `user`. `app` is `add_user(name, bot=True)`."""
        message = self.store(
            channel,
            app.id,
            text=text,
            thread_ts=thread_ts,
            blocks=list(blocks),
            attachments=list(attachments),
            overrides={"subtype": "bot_message", "user": None, "username": app.name},
        )
        message.acks = await self.announce(self.events_for(message))
        return message

    async def react(self, user: User, message: Message, emoji: str) -> list[Ack]:
        """The event names the message and has none of its text. Its channel is only inside `item`."""
        channel = self._require_sight(user, message)
        is_heard = "reaction_added" in self.settings.events and "reactions:read" in self.settings.scopes
        if not (is_heard and self.bot.id in channel.members):
            return []
        item = {"type": "message", "channel": channel.id, "ts": message.ts}
        event = {"type": "reaction_added", "user": user.id, "reaction": emoji, "item": item}
        payload = self.wrap_event(event | present(item_user=message_json(self, message).get("user")), channel)
        del payload["event"]["channel"]
        return await self.announce([payload])

    def add_canvas(self, user: User, title: str, html: str) -> File:
        """Share it with `say(files=[canvas])`, or write its `canvas_link`."""
        page = f'<div class="quip-canvas-content">{html}</div>'
        return self.add_file(user, title, page.encode(), mimetype=CANVAS)

    def canvas_link(self, canvas: File) -> str:
        return canvas_link(self, canvas)

    def add_drive_file(self, user: User, name: str, url: str) -> File:
        """Slack holds only its name and link. Share it with `say(files=[file])`."""
        mimetype = "application/vnd.google-apps.spreadsheet"
        return self.add_file(user, name, b"", mimetype=mimetype, external_url=url)

    async def unfurl(self, message: Message, *previews: Json) -> Message:
        """Slack adds a link's preview after the message, as a change that is not an edit."""
        previous = message_json(self, message)
        message.attachments = [*message.attachments, *previews]
        self.touch()
        changes = [each for each in self.events_for(message, previous) if each["event"]["type"] == "message"]
        message.acks = await self.announce(changes)
        return message

    async def edit(self, user: User, message: Message, text: str) -> Message:
        self._require_sight(user, message)
        if message.user != user.id:
            raise NotPossible(f"{user.name} did not write that message")
        previous = message_json(self, message)
        self.rewrite(message, content.encode(text, self.handles()), [])
        message.acks = await self.announce(self.events_for(message, previous))
        return message

    async def delete(self, user: User, message: Message) -> Message:
        self._require_sight(user, message)
        if message.user != user.id and not user.admin:
            raise NotPossible("Only its author or an admin can delete a message")
        previous = message_json(self, message)
        message.deleted = True
        self.touch()
        message.acks = await self.announce(self.events_for(message, previous))
        return message

    async def shortcut(self, user: User, message: Message, callback_id: str = "run_with_cord") -> Ack:
        channel = self._require_sight(user, message)
        self._require_own_member(user, channel)
        payload = self.interaction("message_action", user) | {
            "callback_id": callback_id,
            "channel": {"id": channel.id, "name": channel_label(channel)},
            "message": message_json(self, message),
            "message_ts": message.ts,
            "action_ts": self.new_ts(),
            "response_url": self.new_response_url(user, channel),
        }
        return await self.delivery.send("interactive", payload)

    async def open_home(self, user: User) -> Ack:
        """The app may publish the view after its ack, so wait for `home(user)`."""
        if user.deleted or user.external or "app_home_opened" not in self.settings.events:
            raise NotPossible(f"{user.name} has no App Home")
        view = self.home(user)
        event = {"type": "app_home_opened", "user": user.id, "tab": "home"}
        event |= present(view=view and view_json(self, view))
        return (await self.announce([self.wrap_event(event, self.dm(user))]))[0]

    def _require_own_member(self, user: User, channel: Channel) -> None:
        if user.external:
            raise NotPossible("People from another organisation have no commands or shortcuts")
        if not self.can_see(user, channel) or channel.archived:
            raise NotPossible(f"{user.name} cannot act in #{channel.name}")

    def _require_sight(self, user: User, message: Message) -> Channel:
        channel = self.channels[message.channel]
        if message.deleted or message.only_for not in (None, user.id) or not self.can_see(user, channel):
            raise NotPossible(f"{user.name} cannot see that message")
        return channel

    @contextlib.contextmanager
    def _judging(self, ack: Ack) -> Iterator[None]:
        """Log what an ack asks for like any call, since Slack has no way to tell the app it was wrong."""
        call = Call("ack", ack.payload)
        try:
            yield
        except SlackError as error:
            record_failure(call, error)
        self.calls.append(call)
        self.touch()
