"""Carries out the requests in the inbox. One that Slack's downtime interrupts is tried again."""

from collections import Counter
from collections.abc import Awaitable, Callable

import structlog

from cordbot.engine.partitioned_worker import PartitionedWorker, backoff
from cordbot.errors import StoreError, Unavailable, UserError
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.intake import answers, catching_up, notes, starting, talk
from cordbot.interfaces.slack.mentions import shown
from cordbot.interfaces.slack.reading import as_written
from cordbot.interfaces.slack.requests import Request, Task
from cordbot.interfaces.slack.schedules import firing, managing
from cordbot.interfaces.slack.views import replies
from cordbot.services.receipts import AlreadyDone
from cordbot.store import inbox

HANDLERS: dict[str, Callable[[Task], Awaitable[None]]] = {
    "addressed": talk.addressed,
    "overheard": talk.overheard,
    "edited": notes.edited,
    "start": starting.start,
    "answer": answers.answer_with_files,
    "schedule": managing.create_from_form,
    "schedule_button": managing.steer_by_button,
    "schedule_due": firing.start_due,
    "catch_up": catching_up.reread_open_threads,
}
GIVE_UP_SECONDS = 6 * 3_600
log = structlog.get_logger()


def intake(bot: Bot) -> PartitionedWorker:
    failures: Counter[str] = Counter()

    async def step(lane: str) -> float | None:
        item = await bot.database.read(lambda connection: inbox.first_in(connection, lane))
        if item is None:
            return None
        task = Task(bot, item, Request.of(item))
        try:
            await (task.finish() if await _is_an_apps_own(task) else HANDLERS[item.kind](task))
        except AlreadyDone:
            pass
        except StoreError:
            raise
        except Unavailable as error:
            failures[lane] += 1
            log.warning("request will be retried", kind=item.kind, error=str(error))
            if failures[lane] < 10 or bot.clock.now() < item.received_at + GIVE_UP_SECONDS:
                return backoff(failures[lane])
            await _refuse(
                task, "Slack did not answer Cord for hours, so this was not done. Please send it again."
            )
        except UserError as refusal:
            await _refuse(task, str(refusal))
        except Exception:
            log.exception("request failed", kind=item.kind)
            await _refuse(task, "Cord hit an internal error, which is in its log. Nothing was changed.")
        del failures[lane]
        return 0

    return PartitionedWorker(bot.engine, "inbox", inbox.pending_lanes, step)


async def _is_an_apps_own(task: Task) -> bool:
    """An app's message and a person's through that app differ only in whether their user is a bot."""
    if not task.request.fields.get("through_app"):
        return False
    member = await task.bot.people.member(task.request.user)
    return member is None or member.bot


async def _refuse(task: Task, why: str) -> None:
    request = task.request
    if not request.user or task.item.kind == "overheard":
        return await task.finish()
    # A message stays where it was written. A command's or a form's text exists nowhere else.
    typed = "" if request.ts else as_written(request.text) if request.encoded else shown(request.text)
    return await task.finish(*replies.told(why, typed))
