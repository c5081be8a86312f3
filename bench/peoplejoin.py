"""Whole goals from PeopleJoin-QA, with memory and without, on whichever model is configured. It costs money.

    python -m bench.peoplejoin FOLDER [--teams 4] [--questions 3]

FOLDER is a checkout of github.com/microsoft/peoplejoin. No model plays the teammates: each answers any
question with all of their own documents. So asking somebody a second time is always a repeat.
"""

import argparse
import asyncio
import csv
import io
import json
import logging
import random
import re
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.table import show
from cordbot.clock import Clock
from cordbot.errors import Refused
from cordbot.interfaces.slack.platform import Slack
from cordbot.ops import logs
from cordbot.ops.serve import serving
from cordbot.sandbox.slack import FakeSlack
from cordbot.services.access import Actor
from cordbot.services.local import only_people_can_move
from cordbot.services.runs import NodeRef
from cordbot.settings import ChannelConfig, Config, Settings, load_config
from cordbot.tree.model import Answer
from cordbot.tree.result_validation import as_text

MAX_DOCUMENTS = 6_000
MAX_GOLD_VALUES = 6
MAX_ROUNDS = 8
COLUMNS = "questions", "correct", "people asked", "repeat asks", "of which one press", "rounds of waiting"


@dataclass(frozen=True)
class Team:
    tenant: dict
    questions: list[dict]

    def said_by(self, user_id):
        documents = self.tenant["user_id_to_documents"].get(user_id, [])
        return "\n".join(f"{each['title']}:\n{_as_table(each['content'])}" for each in documents)


def _as_table(content):
    if not content.startswith("[{"):
        return content
    rows, written = json.loads(content), io.StringIO()
    csv.writer(written, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])
    return written.getvalue()


def load_teams(folder, count, each):
    """A seeded sample of the questions that have a short answer and need somebody besides the requester."""
    data, by_tenant, teams = Path(folder, "data/peoplejoin-qa"), defaultdict(dict), []
    if not (data / "dev.jsonl").exists():
        raise SystemExit(f"There is no {data / 'dev.jsonl'}. Give a checkout of microsoft/peoplejoin.")
    for question in map(json.loads, (data / "dev.jsonl").read_text(encoding="utf-8").splitlines()):
        if 0 < len(_gold(question)) <= MAX_GOLD_VALUES:
            # The data set words most queries twice.
            by_tenant[question["tenant_id"]].setdefault(question["gold_sql_query"], question)
    sample = random.Random(0)
    for name in sample.sample(sorted(by_tenant), len(by_tenant)):
        tenant = json.loads((data / f"{name}.json").read_text(encoding="utf-8"))
        requester = tenant["primary_user"]["user_id"]
        usable = [each for each in by_tenant[name].values() if set(each["reference_people"]) - {requester}]
        fits = all(
            len(Team(tenant, []).said_by(user["user_id"])) <= MAX_DOCUMENTS for user in tenant["users"]
        )
        if fits and len(usable) >= each:
            teams.append(Team(tenant, sample.sample(usable, each)))
    return teams[:count]


def _gold(question):
    if question["datum_attributes"]["datum_is_unanswerable"]:
        return []
    return [value for row in json.loads(question["execution_result"]) for value in row if value is not None]


def is_correct(question, final):
    """Whether every value of the reference answer is in the final. A wrong one beside them goes unnoticed."""
    final = re.sub(r"\[m[\dm, ]+\]|(?<=\d),(?=\d{3})", "", final).casefold()
    numbers = [float(each) for each in re.findall(r"\d+(?:\.\d+)?", final)]

    def is_there(value):
        if isinstance(value, str):
            return re.search(rf"(?<!\w){re.escape(value.strip().casefold())}(?!\w)", final)
        return any(abs(abs(value) - each) <= 0.051 for each in numbers)

    return all(map(is_there, _gold(question)))


@dataclass
class Workplace:
    """One team in a workspace of its own. `have_given` are those who have already shared their documents."""

    team: Team
    slack: FakeSlack
    bot: object
    users: dict
    channel: object
    have_given: set

    async def work(self, question):
        runs, tally = self.bot.services.runs, Counter(questions=1)
        requester = self._requester
        before = await runs.count_of(requester.id)
        await self.slack.command(requester, self.channel, f"Find out from the team: {question['question']}")
        async with asyncio.timeout(60):
            while await runs.count_of(requester.id) == before:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        run_id = (await runs.page_of(requester.id, 0, 1))[0].id
        while not (tree := await runs.view(run_id)).finished:
            if only_people_can_move(tree):
                waiting = [node for node in tree.each(tree.alive) if node.awaits_people]
                if any(node.decision for node in waiting) or tally["rounds of waiting"] == MAX_ROUNDS:
                    await runs.steer(Actor(await self.bot.people.member(requester.id)), run_id, "stop")
                else:
                    tally["rounds of waiting"] += 1
                    for node in waiting:
                        await self._answer(NodeRef(run_id, node.id, node.epoch), node.question, tally)
            await asyncio.sleep(0.2)
        final = as_text(tree.root.result)
        tally.update(correct=is_correct(question, final), dollars=tree.run.spent)
        print(f"{question['datum_id']}: {dict(tally)}\n  wanted {_gold(question)}\n  got {final[:300]!r}")
        return tally

    async def _answer(self, ref, question, tally):
        named = {person.id for person in question.missing}
        for name, user in self.users.items():
            if not (user.id in named or question.anyone):
                continue
            is_repeat = name in self.have_given
            tally.update({"people asked": 1, "repeat asks": is_repeat})
            tally["of which one press"] += is_repeat and question.remembered is not None
            member, said = await self.bot.people.member(user.id), self.team.said_by(name)
            verdict = "approve" if question.kind == "approval" else "answer"
            answer = Answer(member.person, verdict, text=f"{said}\nI have no other documents.".strip())
            try:
                await self.bot.services.questions.answer(Actor(member, self.channel.id), ref, answer)
            except Refused:
                continue  # Somebody else's answer has closed it.
            self.have_given.add(name)
        try:
            await self.bot.services.questions.close(
                Actor(await self.bot.people.member(self._requester.id)), ref
            )
        except Refused:
            return  # Only a poll, or a question that these teammates cannot answer, is still open.

    @property
    def _requester(self):
        return self.users[self.team.tenant["primary_user"]["user_id"]]


@asynccontextmanager
async def workplace(team, memory, have_given, model_env):
    with TemporaryDirectory() as folder:
        async with FakeSlack() as slack:
            about = team.tenant["user_id_to_descriptions"]
            users = {
                each["user_id"]: slack.add_user(each["user_id"], title=about.get(each["user_id"], "").strip())
                for each in team.tenant["users"]
            }
            channel = slack.add_channel("team", users.values())
            own = {
                "CORD_DATABASE_URL": f"sqlite:///{folder}/cord.db",
                "CORD_PORT": "0",
                "CORD_HOST": "127.0.0.1",
            }
            env = slack.env("socket") | own | model_env
            settings = Settings(**{name.lower(): value for name, value in env.items()})
            models = load_config(settings).model_dump(include={"providers", "commands", "prices"})
            config = Config(
                **models, channels={channel.id: ChannelConfig(memory=memory, web=False, code=False)}
            )
            async with serving(settings, config, Clock(), Slack) as running:
                await slack.connected()
                yield Workplace(team, slack, running.platform.bot, users, channel, have_given)


@asynccontextmanager
async def configured_model(memory):
    """Yields settings to override, and a function that is told each question's number before it is asked."""
    yield {}, lambda number: None


async def compare(teams, model=configured_model):
    """A team's first question has nothing to recall, so it is run once and counts for both."""
    first, later = [], {True: [], False: []}

    async def go_on(place, memory, announce):
        for number, question in enumerate(place.team.questions[1:], start=2):
            announce(number)
            later[memory].append(await place.work(question))

    async def without_memory(team, have_given):
        async with model(False) as (env, announce), workplace(team, False, have_given, env) as place:
            await go_on(place, False, announce)

    async def play(team):
        async with model(True) as (env, announce), workplace(team, True, set(), env) as place:
            announce(1)
            first.append(await place.work(team.questions[0]))
            await asyncio.gather(without_memory(team, set(place.have_given)), go_on(place, True, announce))

    await asyncio.gather(*map(play, teams))
    groups = {
        "first questions, shared": first,
        "later questions, with memory": later[True],
        "later questions, without": later[False],
        "all, with memory": first + later[True],
        "all, without": first + later[False],
    }
    rows = [
        (name, *(sum(each[column] for each in tallies) for column in (*COLUMNS, "dollars")))
        for name, tallies in groups.items()
    ]
    show(f"PeopleJoin-QA, {len(teams)} teams", ("runs", *COLUMNS, "dollars"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--teams", type=int, default=4)
    parser.add_argument("--questions", type=int, default=3, help="for each team")
    arguments = parser.parse_args()
    logs.configure(logging.ERROR)
    asyncio.run(compare(load_teams(arguments.folder, arguments.teams, arguments.questions)))
