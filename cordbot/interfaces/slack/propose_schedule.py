"""`propose_schedule`: an agent suggests a schedule in its run's thread, and a person confirms it."""

import secrets
from typing import Any

from cordbot.agent.tools.tool import Output, Tool
from cordbot.errors import ChatFailure, Refused
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake import schedules
from cordbot.outbox_payloads import OutgoingMessage
from cordbot.services.schedules import NewSchedule
from cordbot.tree.model import Run

DESCRIPTION = "If asked to do work later or repeatedly. `when`: their words. `goal` must stand alone."
# A person must be able to read all of what they confirm.
_TEXT = {"type": "string", "maxLength": 2_000}
SCHEMA = {"type": "object", "properties": {"when": _TEXT, "goal": _TEXT}, "required": ["when", "goal"]}


def tool(bot: Bot) -> Tool:
    async def propose(run: Run, arguments: dict[str, Any]) -> Output:
        assert run.place
        channel, goal = run.place.channel, arguments["goal"]
        try:
            if not (member := await bot.people.member(run.requester.id)):
                raise Refused("Slack does not say who the requester is.")
            cadence, quiet = await schedules.cadence_for(bot, member, channel, arguments["when"])
            mentioned = tuple(each for each in run.mentioned if each.name in goal)
            new = NewSchedule(channel, cadence, goal, mentioned=mentioned, quiet=quiet)
            message = private_replies.prerendered(await schedules.proposal(bot, member, new, is_public=True))
        except ChatFailure:
            raise Refused("Slack did not answer. Try again.") from None
        key = f"{run.id}:proposal:{secrets.token_hex(8)}"
        await bot.services.outbox.queue(OutgoingMessage(key, channel, message, run.id))
        return Output(
            f"Proposed in the thread: {cadence}. It is not scheduled until a person presses Confirm."
        )

    return Tool("propose_schedule", DESCRIPTION, SCHEMA, propose)
