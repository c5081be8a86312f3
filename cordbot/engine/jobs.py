"""Running one job, whichever runner it came from."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from cordbot.tree.model import Job

Work = Callable[[Job], Awaitable[None]]
RETRY_SECONDS = (0.5, 1, 2, 5, 15)
log = structlog.get_logger()


async def until_done(work: Work, job: Job) -> None:
    structlog.contextvars.bind_contextvars(run=job.run, node=job.node)
    delays = iter(RETRY_SECONDS)
    while True:
        try:
            return await work(job)
        except Exception:
            log.exception("job will be retried", run=job.run, node=job.node)
            await asyncio.sleep(next(delays, RETRY_SECONDS[-1]))
