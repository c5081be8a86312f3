"""A workspace with a few people and a channel, and the real bot serving it."""

from contextlib import AsyncExitStack

from cordbot.interfaces.slack.manifests import EVENTS_PATH
from cordbot.interfaces.slack.platform import Slack
from cordbot.ops.serve import serving
from cordbot.sandbox.script import Script
from cordbot.settings import Config, Settings
from cordbot.store import outbox
from tests.databases import skip_migrations


class Office:
    """`requester`, `sre`, `legal` and `admin` are in `eng`. The bot starts when first needed."""

    def __init__(self, slack, model, database_url):
        self.slack, self.model, self.clock = slack, model, slack.clock
        self.requester = slack.add_user("requester", tz="Europe/Berlin")
        self.sre = slack.add_user("sre-lead", title="Site reliability")
        self.legal = slack.add_user("legal", title="Counsel")
        self.admin = slack.add_user("admin", admin=True)
        self.eng = slack.add_channel("eng", [self.requester, self.sre, self.legal, self.admin])
        self.settings = {"CORD_DATABASE_URL": database_url, "CORD_PORT": "0", "CORD_HOST": "127.0.0.1"}
        self.config, self.mode = {}, "socket"
        self.platform = self.port = self.bot = None
        self._stack = AsyncExitStack()

    @property
    def env(self):
        return self.slack.env(self.mode) | self.model.env() | self.settings

    @property
    def engine(self):
        return self.bot.services.runs.engine

    @property
    def database(self):
        return self.engine.database

    async def open(self, script=None):
        """`script` maps how a goal begins to its agent's turns."""
        if script is not None:
            self.model.script = script if callable(script) else Script(script)
        if self.bot is None:
            skip_migrations(self.settings["CORD_DATABASE_URL"])
            settings = Settings(**{name.lower(): value for name, value in self.env.items()})
            running = await self._stack.enter_async_context(
                serving(settings, Config(**self.config), self.clock, Slack)
            )
            self.platform, self.port, self.bot = running.platform, running.port, running.platform.bot
            if self.mode == "http":
                self.slack.deliver_to(f"http://127.0.0.1:{self.port}{EVENTS_PATH}")
            await self.slack.connected()

    async def close(self):
        await self._stack.aclose()
        if self.bot:
            await self.slack.until(lambda: not self.slack.delivery.connections)
        self.bot = None

    async def run(self, *plan, goal="Plan the launch", then=None, channel=None, by=None):
        """Send `/cord goal`, whose root first makes these calls, and return its card."""
        turn = plan[0] if len(plan) == 1 else plan
        await self.open(({goal: [turn]} if plan else {}) | (then or {}) or None)
        channel = channel or self.eng
        before = set(channel.history)
        assert (await self.slack.command(by or self.requester, channel, goal)).ok
        return await self.until(
            lambda: [m for m in self.slack.messages(channel) if m.ts not in before][:1], first=True
        )

    async def until(self, predicate, first=False, hurry=0):
        """With `hurry`, the clock jumps that many seconds at each look, to get past pacing and backoff."""
        if hurry:
            found = await self.model.until(lambda: predicate() or self.clock.advance(hurry), 30)
        else:
            found = await self.slack.until(predicate)
        return found[0] if first else found

    async def settled(self):
        """Return once all that is queued has been delivered."""
        while await self.database.read(outbox.pending_channels):
            self.clock.advance(0.02)

    def replies(self, root, text="", button=None):
        """The bot's messages in that thread which show this text and button."""
        own = (m for m in self.slack.thread(root) if m.user == self.slack.bot.id)
        return [m for m in own if text in m.plain and (button is None or button in m.buttons)]

    async def reply(self, root, text="", button=None, hurry=0):
        return (await self.until(lambda: self.replies(root, text, button), hurry=hurry))[-1]

    def finals(self, root):
        return [m for m in self.replies(root) if "Details" not in m.buttons and "run `" in m.plain]

    async def final(self, root, hurry=0):
        return (await self.until(lambda: self.finals(root), hurry=hurry))[-1]

    async def shows(self, surface, text, hurry=0):
        await self.until(lambda: text in surface.plain, hurry=hurry)

    def private(self, user):
        """All that only this person was shown: ephemeral messages, and their DM."""
        return [*self.slack.ephemerals(user), *self.slack.messages(self.slack.dm(user), replies=True)]

    async def told(self, user, text, hurry=0):
        return (await self.until(lambda: [m for m in self.private(user) if text in m.plain], hurry=hurry))[-1]

    async def refused(self, user, text):
        """Read and close the window that says why a press on a card did nothing."""
        view = await self.window(user, text)
        await self.slack.close_modal(user)
        return view

    async def window(self, user, text=""):
        return await self.until(lambda: (view := self.slack.modal(user)) and text in view.plain and view)

    async def fill(self, user, on, button, values):
        """Open the form behind a button and send it."""
        before = self.slack.modal(user)
        await self.slack.click(user, on, button)
        await self.until(lambda: self.slack.modal(user) not in (None, before))
        return await self.slack.submit(user, values)

    def pings(self, root):
        """Each mention that notified someone, by name, in order."""
        messages = [m for m in (root, *self.slack.thread(root)) if m.user == self.slack.bot.id]
        return [self.slack.name_of(each) for message in messages for each in sorted(message.pings)]
