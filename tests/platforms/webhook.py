"""A whole chat platform, for a chat that posts each message to Cord and takes the replies at a webhook."""

import re
import secrets
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import ClientSession, web

from cordbot.engine.partitioned_worker import PartitionedWorker
from cordbot.engine.starting import NewRun, start
from cordbot.errors import Refused
from cordbot.ops.platform import Platform
from cordbot.services import typed_answers
from cordbot.settings import secret
from cordbot.store import outbox
from cordbot.tree import answering
from cordbot.tree.create import CannotBeAsked
from cordbot.tree.model import Person, Place
from cordbot.tree.results import as_text

# A message that begins with a question's id answers it. Anything else is a goal.
ANSWER = re.compile(r"(\w+)/(-?\d+)/(\d+) (.+)", re.DOTALL)


class OnlyTheRequester:
    async def resolve(self, run, reference):
        if reference != run.requester.id:
            raise CannotBeAsked("Only the requester can be asked.")
        return (run.requester,)

    async def search(self, run, query):
        return [f"{run.requester.name} (id {run.requester.id})"]


class Webhook(Platform):
    name, owner = "Webhook", "webhook"
    directory = OnlyTheRequester()

    def __init__(self, engine, session):
        self.engine, self.session = engine, session
        self.url, self.token = secret("WEBHOOK_URL"), secret("WEBHOOK_TOKEN")
        session.headers["Token"] = self.token
        self.routes = [web.post("/webhook", self.receive)]

    @classmethod
    @asynccontextmanager
    async def open(cls, host):
        async with ClientSession(raise_for_status=True) as session:
            yield cls(host.engine, session)

    def lanes(self):
        return [PartitionedWorker(self.engine, "outbox", outbox.pending_channels, self.deliver)]

    async def receive(self, request):
        """Responds only after the commit, so the chat can safely repeat whatever got no response."""
        if not secrets.compare_digest(request.headers.get("Token", "").encode(), self.token.encode()):
            raise web.HTTPUnauthorized()
        message = await request.json()
        text, person = message["text"], Person(message["user"], message["user"])
        try:
            if answer := ANSWER.fullmatch(text):
                run_id, node_id, epoch, words = answer.groups()
                await self.engine.change(run_id, take_answer, int(node_id), int(epoch), person, words)
            else:
                origin, place = f"{self.owner}:{message['id']}", Place(message["room"])
                await start(self.engine, NewRun(text, self.owner, person, origin, place))
        except Refused as refusal:
            return web.Response(status=422, text=str(refusal))
        return web.Response()

    async def deliver(self, room):
        """If this raises or Cord dies, the row comes again. By its key the chat knows a repeat or an edit."""
        for row in await self.engine.database.read(partial(outbox.pending, channel=room)):
            if text := render(row, await self.engine.view(row.run_id)):
                await self.session.post(self.url, json={"key": row.key, "room": room, "text": text})
            await self.engine.database.write(partial(outbox.settle, rows=[row], editable=False))


def take_answer(tree, node_id, epoch, person, words):
    if tree.run.owner != Webhook.owner:
        raise Refused("That run was not started in this chat.")
    node = answering.answerable(tree, node_id, epoch, person)
    answering.answer(tree, node_id, epoch, typed_answers.parse(node, words, person))


def render(row, tree):
    """From the run as it stands now. `engine/announcements.py` has the kinds; the others are left unsaid."""
    if row.kind == "question" and (node := tree[row.node_id]).awaits_people and node.epoch == row.epoch:
        options = (f"{number}. {each}" for number, each in enumerate(typed_answers.choices(node), start=1))
        return "\n".join([node.goal, *options, f"Begin your answer with {row.run_id}/{node.id}/{node.epoch}"])
    if row.kind == "said":
        return row.payload.text
    if row.kind == "final" and tree.finished and tree.root.ended_at == row.payload.at:
        return as_text(tree.root.result) or tree.root.reason
    return None
