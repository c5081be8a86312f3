"""Background tasks that neither outlive what started them nor die unnoticed."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any


async def cancel(*tasks: "asyncio.Future[Any]") -> None:
    """Returns once they have all ended."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@asynccontextmanager
async def in_background(loop: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """If the loop raises, the body is interrupted with that error. A task group would wrap every error."""

    def interrupt_if_failed(task: "asyncio.Task[None]") -> None:
        if not task.cancelled() and task.exception():
            interruption.reschedule(0)

    try:
        async with asyncio.timeout(None) as interruption:
            task = asyncio.create_task(loop)
            task.add_done_callback(interrupt_if_failed)
            try:
                yield
            finally:
                task.remove_done_callback(interrupt_if_failed)
                await cancel(task)
    except TimeoutError:
        if not interruption.expired():
            raise
    if interruption.when() is not None:
        task.result()
