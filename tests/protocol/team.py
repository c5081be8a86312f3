"""The real engine, store and agents against the fake model, with people acting through commands."""

import asyncio
from contextlib import AsyncExitStack

from cordbot.engine.starting import NewRun, start
from cordbot.ops.wiring import open_core
from cordbot.sandbox.script import Script, goal_of
from cordbot.services.local import LocalWorkspace
from cordbot.settings import Config, Settings
from cordbot.tree import answering
from cordbot.tree.model import Answer, Person
from tests.databases import skip_migrations

REQUESTER, LEGAL, ADMIN = (
    Person("requester", "requester"),
    Person("legal", "legal"),
    Person("admin", "admin", True),
)
OWNER = "tests"


class Team:
    def __init__(self, model, clock, database_url):
        self.model, self.clock, self.config = model, clock, Config()
        self.settings = {name.lower(): value for name, value in model.env().items()}
        self.settings["cord_database_url"] = database_url
        self.stack = AsyncExitStack()
        self.engine = None

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.stack.aclose()

    async def boot(self, tools=(), **settings):
        """Start the bot, or restart it."""
        await self.stack.aclose()
        self.settings |= {f"cord_{name}": value for name, value in settings.items()}
        skip_migrations(self.settings["cord_database_url"])
        core = await self.stack.enter_async_context(
            open_core(Settings(**self.settings), self.config, self.clock, shared=True)
        )
        await self.stack.enter_async_context(core.working(OWNER, LocalWorkspace(), tools=tools))
        self.core, self.engine = core, core.engine

    async def second_agent(self, job):
        """Work a job a second time, beyond the runner's reach."""
        return asyncio.create_task(self.core.agent(LocalWorkspace()).work(job))

    async def run(self, script=None, goal="Root", requester=REQUESTER, **details):
        if self.engine is None:
            await self.boot()
        if script is not None:
            self.model.script = Script(script) if isinstance(script, dict) else script
        return Run(self, await start(self.engine, NewRun(goal, OWNER, requester, **details)))

    def requests(self, goal):
        return [request for request in self.model.requests if goal_of(request) == goal]


class Run:
    def __init__(self, team, run_id):
        self.team, self.id = team, run_id

    async def tree(self):
        return await self.team.engine.view(self.id)

    async def until(self, predicate, hurry=0):
        """Wait for `predicate(tree)`. `hurry` seconds pass on the clock between looks."""
        try:
            async with asyncio.timeout(30):
                while not (found := predicate(tree := await self.tree())):
                    self.team.clock.advance(hurry)
                    await asyncio.sleep(0.01)
        except TimeoutError:
            nodes = [(node.ref, node.goal, node.state, node.reason) for node in tree.nodes.values()]
            raise AssertionError(f"Still waiting: {nodes}, {self.team.model.refusals}") from None
        return found

    async def finished(self, hurry=0):
        return await self.until(lambda tree: tree.finished and tree, hurry)

    async def at_rest(self, hurry=0):
        """The tree once no agent has anything to do."""
        return await self.until(lambda tree: not tree.working and tree, hurry)

    async def question(self, words, hurry=0):
        def find(tree):
            return next(
                (node for node in tree.each(tree.alive) if node.awaits_people and words in node.goal), None
            )

        return await self.until(find, hurry)

    async def answer(self, words, *choices, by=None, verdict="answer", text="", hurry=0):
        node = await self.question(words, hurry)
        answer = Answer(by or node.question.missing[0], verdict, choices, text)
        await self.do(answering.answer, node.id, node.epoch, answer)
        return node

    async def do(self, rule, *arguments):
        return await self.team.engine.change(self.id, rule, *arguments)


def states(tree):
    return {node.goal: node.state for node in tree.subtree(tree.root)}
