"""What a 200-node run asks of Slack, in real time and under the fake's rate limits."""

import time
from collections import Counter

from bench.table import show
from bench.workspace import cordbot, workspace


async def wide_run():
    async with workspace() as (team, folder), team.serving(cordbot, folder):
        slack, channel = team.slack, team.channels[0]

        def posted(found):
            return [message for message in slack.messages(channel, replies=True) if found(message)]

        await slack.command(team.person, channel, "wide 198")
        ready = await team.model.next_timed_request()
        (question,) = await slack.until(lambda: posted(lambda message: "Yes" in message.buttons), 120)
        waited, ahead = time.monotonic() - ready, len(slack.messages(channel, replies=True))
        await slack.click(team.person, question, "Yes")
        await slack.until(lambda: posted(lambda message: "🏁" in message.plain and message.thread_ts), 300)
        behind = len(slack.messages(channel, replies=True)) - ahead - 1
    methods = Counter(call.method for call in slack.calls)
    rows = [
        *((f"`{method}` calls", methods[method]) for method in ("chat.postMessage", "chat.update")),
        ("answered 429 (0)", sum(call.outcome == "ratelimited" for call in slack.calls)),
        ("seconds from the question's last blocker to the question", waited),
        ("messages of results that came after the question", behind),
    ]
    show("Slack calls for a 200-node run", ("measure", "figure"), rows)
