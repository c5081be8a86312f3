"""Running jobs, whichever runner they came from."""

from collections.abc import Awaitable, Callable
from operator import not_

import structlog
from tenacity import AsyncRetrying, retry_if_result, wait_exponential

from cordbot.tree.model import Job

JobHandler = Callable[[Job], Awaitable[None]]
# When every slot is taken and none has changed hands for this long, the spare ones are lent.
STALL_SECONDS = 0.5
log = structlog.get_logger()


def spare_slots(size: int) -> int:
    """Return how many steps a process may work beyond its limit, for runs that have none under way."""
    return size // 8


async def until_done(work: JobHandler, job: Job) -> None:
    structlog.contextvars.bind_contextvars(run=job.run, node=job.node)

    async def succeeded() -> bool:
        try:
            await work(job)
        except Exception:
            log.exception("job will be retried")
            return False
        return True

    # Nearly every job succeeds at once, and so need not pay for a retry loop.
    if not await succeeded():
        await AsyncRetrying(retry=retry_if_result(not_), wait=wait_exponential(0.5, max=15))(succeeded)
