"""Makes a sample database with open questions, and a record of its messages in Slack.

    python -m tests.faults.sample tests/faults/samples/0002

Add one with each migration. A sample that a release has shipped with is never made again.
"""

import asyncio
import json
import re
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from cordbot.clock import Clock
from cordbot.sandbox.model import FakeModel
from cordbot.sandbox.slack import FakeSlack
from tests.faults import jobs
from tests.faults.crowd import Crowd
from tests.slack.office import Office

MADE_AT = 1_800_000_000
GOALS = ("Decide 1", "Publish 2", "Launch 3")
FIELDS = ("channel", "user", "ts", "thread_ts", "text", "blocks", "metadata")


async def make(folder):
    clock = Clock(MADE_AT)
    async with FakeSlack(clock) as slack, FakeModel(clock=clock) as model:
        office = Office(slack, model, f"sqlite:///{folder}/cord.db")
        [room] = Crowd(office, channels=1).channels
        await office.open()
        for goal in GOALS:
            card = await office.run(goal=goal, channel=room)
            for question in jobs.ASKED[jobs.kind_of(goal)]:
                await office.reply(card, question)
        await office.until(
            lambda: all(re.search(rf"✅ #\d+ {each}", card.plain) for each in ("Second", "Leaf"))
        )
        await office.settled()
        await office.close()
        return [
            {name: getattr(each, name) for name in FIELDS} | {"pings": sorted(each.pings)}
            for each in slack.messages(room, replies=True)
        ]


def main(stem):
    with tempfile.TemporaryDirectory() as folder:
        messages = asyncio.run(make(folder))
        stem.with_suffix(".json").write_text("[\n" + ",\n".join(map(json.dumps, messages)) + "\n]\n")
        stem.with_suffix(".sqlite").unlink(missing_ok=True)
        with closing(sqlite3.connect(f"{folder}/cord.db")) as database:
            database.execute("PRAGMA page_size=1024")
            database.execute("VACUUM INTO ?", [str(stem.with_suffix(".sqlite"))])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
