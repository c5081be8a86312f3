"""A whole chat platform, for a chat that posts each message to Cord and takes the replies at a webhook."""

import re
import secrets
from contextlib import asynccontextmanager

from aiohttp import ClientSession, web

from cordbot.errors import Refused
from cordbot.ops.platform import Platform
from cordbot.outbox_payloads import AgentMessage, DigestDue, FinalAnswer, QuestionPost, RemindersStopped
from cordbot.services import typed_answers
from cordbot.services.access import Actor
from cordbot.services.runs import NodeRef
from cordbot.services.workspace import Channel, Member, Workspace
from cordbot.settings import secret
from cordbot.tree.create import CannotBeAsked
from cordbot.tree.model import Place
from cordbot.tree.result_validation import as_text

# A message that begins with a question's id answers it. Anything else is a goal.
ANSWER = re.compile(r"(\w+)/(-?\d+)/(\d+) (.+)", re.DOTALL)


class OpenRooms(Workspace):
    """In this chat everyone is a full member, every room is public, and a person's id is also their DM."""

    async def member(self, user_id, fresh=False):
        return Member(user_id, user_id)

    async def channel(self, channel_id, fresh=False):
        return Channel(channel_id, is_public=True)

    def is_dm(self, channel_id):
        return False

    async def dm(self, user_id):
        return user_id

    async def is_in(self, user_id, channel_id):
        return True

    async def only_full_members(self, channel_id, fresh=False):
        return True

    async def join(self, channel_id):
        pass


class OnlyTheRequester:
    async def resolve(self, run, reference):
        if reference != run.requester.id:
            raise CannotBeAsked("Only the requester can be asked.")
        return (run.requester,)

    async def search(self, run, query):
        return [f"{run.requester.name} (id {run.requester.id})"]


class Webhook(Platform):
    name, owner = "Webhook", "webhook"
    workspace, directory = OpenRooms(), OnlyTheRequester()

    def __init__(self, services, session):
        self.services, self.session = services, session
        self.url, self.token = secret("WEBHOOK_URL"), secret("WEBHOOK_TOKEN")
        session.headers["Token"] = self.token
        self.routes = [web.post("/webhook", self.receive)]

    @classmethod
    @asynccontextmanager
    async def open(cls, host):
        async with ClientSession(raise_for_status=True) as session:
            yield cls(host.services(cls.workspace, cls.owner), session)

    def lanes(self):
        return [self.services.outbox.worker(self.deliver)]

    async def receive(self, request):
        """Responds only after the commit, so the chat can safely repeat whatever got no response."""
        if not secrets.compare_digest(request.headers.get("Token", "").encode(), self.token.encode()):
            raise web.HTTPUnauthorized()
        message = await request.json()
        member = await self.workspace.member(message["user"])
        try:
            if answer := ANSWER.fullmatch(message["text"]):
                await self.services.questions.answer(
                    Actor(member, seen_in=message["room"]),
                    NodeRef(answer[1], int(answer[2]), int(answer[3])),
                    lambda node: typed_answers.parse(node, answer[4], member.person),
                )
            else:
                draft = await self.services.runs.draft(member, message["text"], Place(message["room"]))
                await self.services.runs.start(draft, origin=f"{self.owner}:{message['id']}")
        except Refused as refusal:
            return web.Response(status=422, text=str(refusal))
        return web.Response()

    async def deliver(self, room):
        """If this raises or Cord dies, the row comes again. By its key the chat knows a repeat or an edit."""
        for row in await self.services.outbox.pending(room):
            if text := await self.draw(row):
                await self.session.post(self.url, json={"key": row.key, "room": room, "text": text})
            await self.services.outbox.settle([row])

    async def draw(self, row):
        """Draws the row from its run as that stands now. The other kinds of payload are left unsaid."""
        tree, node = await self.services.outbox.subject(row) if row.run_id else (None, None)
        match row.payload:
            case QuestionPost() if node.awaits_people and node.epoch == row.epoch:
                return question(tree, node)
            case AgentMessage(text=text):
                return text
            case FinalAnswer(at=at) if tree.finished and tree.root.ended_at == at:
                return as_text(tree.root.result) or tree.root.reason
            case DigestDue() if digest := await self.services.reminders.digest(row):
                return "\n\n".join(
                    ["Waiting for you:", *(question(it.tree, it.node) for it in digest.shown if it)]
                )
            case RemindersStopped(person=person, why=why):
                return f"Your run still waits on {person.name}. {why}"
        return None


def question(tree, node):
    options = (f"{number}. {each}" for number, each in enumerate(typed_answers.choices(node), start=1))
    return "\n".join([node.goal, *options, f"Begin your answer with {tree.run.id}/{node.id}/{node.epoch}"])
