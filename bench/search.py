"""How well and how fast search finds things.

`python -m bench.search FOLDER` measures recall on LoCoMo: FOLDER holds the JSON files of
github.com/snap-research/locomo, unzipped. The timings are part of `make bench`.
Both use SQLite, or the empty database that BENCH_DATABASE_URL names.
"""

# ruff: noqa: ASYNC240 - nothing else is on the event loop while files are read.

import asyncio
import json
import os
import random
import re
import statistics
import sys
import time
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.office import unopened_office
from bench.table import show
from cordbot.clock import Clock
from cordbot.store import backups, memories, runs, trees
from cordbot.store.opening import opened
from cordbot.store.search import Query, search
from cordbot.tree.model import ROOT, AgentNode, Answer, Limits, Person, Place, Question, QuestionNode, Run
from cordbot.tree.tree import Tree

SIZES, SEARCHES, STARTS = (10_000, 100_000), 200, 100
# The fake Slack answers at once. The second is an assumed time for a call to the real one.
SLACK_DELAYS = 0, 0.05
SOMEBODY = Person("U1", "Somebody")
# Made-up words, drawn as often as those of a language are: the n-th in proportion to 1/n.
_WORDS = [f"w{number}" for number in range(50_000)]
_WEIGHTS = list(accumulate(1 / (rank + 30) for rank in range(len(_WORDS))))


@asynccontextmanager
async def _empty_database():
    with TemporaryDirectory() as folder:
        async with opened(os.environ.get("BENCH_DATABASE_URL", f"sqlite:///{folder}/cord.db")) as database:
            if not await database.read(backups.is_empty):
                sys.exit("BENCH_DATABASE_URL must name an empty database.")
            try:
                yield database
            finally:
                await database.write(lambda transaction: backups.clear(transaction.connection))


def _finished(run_id, channel, at, goal, result, *nodes):
    run = Run(run_id, "slack", SOMEBODY, 1, at, Limits(), Place(channel, f"{at:.6f}"))
    return Tree(
        run, [AgentNode(ROOT, "goal", goal, status="complete", result=result, ended_at=at), *nodes], at
    )


def _store(finished, transaction):
    for tree in finished:
        trees.create(transaction.connection, tree, None)
        memories.reindex(transaction.connection, tree)


async def locomo(folder):
    asked, found = Counter(), Counter()
    for file in sorted(Path(folder).rglob("[!.]*.json")):
        loaded = json.loads(file.read_text(encoding="utf-8"))
        for sample in loaded if isinstance(loaded, list) else [loaded]:
            async with _empty_database() as database:
                await database.write(partial(_store, _sessions(sample.get("conversation", sample))))
                for each in sample["qa"]:
                    right = set(re.findall(r"D:?(\d+):", " ".join(each.get("evidence", ()))))
                    if right and each["category"] != 5:
                        hits = await database.read(partial(search, query=Query(each["question"])))
                        for group in (f"category {each['category']}", "all"):
                            asked[group] += 1
                            found[group] += any(hit.run.id in right for hit in hits[:5])
    if not asked:
        sys.exit(f"There are no LoCoMo files in {folder}. Unzip them first.")
    rows = [(group, asked[group], f"{found[group] / asked[group]:.1%}") for group in sorted(asked)]
    show("LoCoMo", ("questions", "count", "a right run in the first five hits"), rows)


def _sessions(conversation):
    """Each dated part is one run, whose result is all that was said, with the captions of its pictures."""
    finished = []
    for name, turns in conversation.items():
        if number := re.fullmatch(r"session_(\d+)", name):
            written = conversation[f"{name}_date_time"]
            at = datetime.strptime(written, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC).timestamp()
            said = (f"{turn['speaker']}: {turn['text']} {turn.get('blip_caption', '')}" for turn in turns)
            finished.append(_finished(number[1], "C1", at, "Chat", "\n".join(said)))
    return finished


def _text(dice, length):
    return " ".join(dice.choices(_WORDS, cum_weights=_WEIGHTS, k=length))


async def _fill(database, dice, numbers, channels):
    """Each run has a goal of 8 words, an answer of 15 and a final of 50."""

    def made_up(number):
        at = 1.7e9 + 300 * number
        question = Question("text", answers=(Answer(SOMEBODY, text=_text(dice, 15), at=at),))
        answered = QuestionNode(1, "ask", _text(dice, 6), ROOT, status="complete", question=question)
        return _finished(
            f"{number:012x}", dice.choice(channels), at, _text(dice, 8), _text(dice, 50), answered
        )

    for start in range(0, len(numbers), 500):
        await database.write(partial(_store, [*map(made_up, numbers[start : start + 500])]))


async def timings():
    dice, channels, medians = random.Random(0), [f"C{number}" for number in range(20)], []
    kinds = {
        "three words": [Query(_text(dice, 3)) for _ in range(SEARCHES)],
        "a goal of eight words": [Query(_text(dice, 8)) for _ in range(SEARCHES)],
        "three of the commonest words": [
            Query(" ".join(dice.sample(_WORDS[:20], 3))) for _ in range(SEARCHES)
        ],
        "eight words, in one channel": [Query(_text(dice, 8), only_in="C1") for _ in range(SEARCHES)],
    }
    async with _empty_database() as database:
        for stored, size in zip((0, *SIZES), SIZES, strict=False):
            await _fill(database, dice, range(stored, size), channels)
            if database.shared:
                await database.write(lambda transaction: transaction.connection.exec_driver_sql("ANALYZE"))
            medians.append([await _median_search(database, queries) for queries in kinds.values()])
    rows = [(kind, small, large, large / small) for kind, small, large in zip(kinds, *medians, strict=True)]
    show("A search, median ms", ("query", *(f"{size:,} runs" for size in SIZES), "ratio (< 2)"), rows)
    await starting()


async def _median_search(database, queries):
    """SQLite works in this process, so its CPU time can be taken, which other programs disturb less."""
    times, now = [], time.perf_counter if database.shared else time.process_time
    for query in queries:
        began = now()
        await database.read(partial(search, query=query))
        times.append(1000 * (now() - began))
    return statistics.median(times)


async def starting():
    """Times `/cord goal` until its card shows and until the model is asked, in three channels by turns."""
    dice, asked_at, rows = random.Random(1), [], []
    async with unopened_office(Clock()) as office:
        # Starting looks up a channel's members, so all three have the same.
        members = office.requester, office.sre, office.legal, office.admin
        plain, new = (office.slack.add_channel(name, members) for name in ("plain", "new"))
        channels = {"no memory": plain, "hits in its channel": office.eng, "hits in another": new}
        office.config = {"channels": {plain.id: {"memory": False}}}
        await office.open(lambda _: asked_at.append(time.perf_counter()) or "Done.")
        await _fill(office.database, dice, range(SIZES[0]), [office.eng.id])
        call_slack = office.bot.api.call

        async def start(channel, goal):
            office.clock.advance(5)
            # The workers pause for a random 3 to 20 ms. With one seed, a goal meets the same in each channel.
            random.seed(goal)
            posted, began = len(office.slack.messages(channel)), time.perf_counter()
            await office.slack.command(office.requester, channel, goal)
            card = (await office.until(lambda: office.slack.messages(channel)[posted:]))[0]
            shown = time.perf_counter()
            await office.final(card, hurry=0.05)
            await office.settled()
            has_recalled = '"id": "m1"' in office.model.requests[-1].first_text
            # Otherwise the next goal could find this run, which is in another channel.
            [run] = await office.database.read(partial(runs.newest, limit=1))
            await office.database.write(lambda each: memories.remove_run(each.connection, run.id))
            return 1000 * (shown - began), 1000 * (asked_at[-1] - began), has_recalled

        for delay in SLACK_DELAYS:
            office.bot.api.call = partial(_delayed, delay, call_slack) if delay else call_slack
            times = {name: [] for name in channels}
            for _ in range(STARTS):
                goal = _text(dice, 8)
                for name in dice.sample([*channels], len(channels)):
                    times[name].append(await start(channels[name], goal))
            base_card, base_model, _ = map(statistics.median, zip(*times["no memory"], strict=True))
            for name, each in times.items():
                cards, models, recalled = zip(*each, strict=True)
                card, model = statistics.median(cards), statistics.median(models)
                figures = card, card / base_card, model, model / base_model
                rows.append((round(1000 * delay), name, f"{sum(recalled)} of {STARTS}", *figures))
    ratio = "ratio (< 1.1)"
    columns = "ms a Slack call", "run", "recalled", "to the card", ratio, "to the model", ratio
    show(f"Starting a run beside {SIZES[0]:,} others, median ms", columns, rows)


async def _delayed(seconds, call, /, *args, **kwargs):
    await asyncio.sleep(seconds)
    return await call(*args, **kwargs)


if __name__ == "__main__":
    asyncio.run(locomo(sys.argv[1])) if sys.argv[1:] else sys.exit(__doc__)
