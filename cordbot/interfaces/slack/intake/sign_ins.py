"""`/cord connect` and `/cord disconnect`."""

import re

from cordbot.interfaces.slack.intake.mistyped_commands import PossibleGoal
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views import sign_ins as views

PATTERN = r"(?:connections|(?P<verb>connect|disconnect)(?:\s+`?(?P<server>[\w-]+)`?)?)"


async def connect(task: Task, match: re.Match[str]) -> None:
    service, author = task.bot.services.sign_ins, await task.author()
    server = service.named(match["server"] or "")
    if server is None:
        # "Connect Sam" names no tool, and may be a goal.
        replying = PossibleGoal.of(task) if match["server"] else task
        await replying.finish(views.connections(await service.listed(author)))
    elif match["verb"].lower() == "connect":
        await task.finish(
            views.invitation(server, await service.begin(author, server), service.is_shared(server))
        )
    else:
        is_revoked = await service.disconnect(author, server)
        rest = "" if is_revoked else " It did not confirm that, so also remove Cord in its own settings."
        await task.finish(*replies.told(f"Cord has given up its access to {server}.{rest}"))
