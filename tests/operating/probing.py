"""Asks a process's port what a monitor would."""

import asyncio

import aiohttp
from prometheus_client.parser import text_string_to_metric_families


async def get(port, path, **headers):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}", headers=headers) as response:
        return response.status, await response.text()


async def answers(port, path, status):
    async with asyncio.timeout(20):
        while (answer := await get(port, path))[0] != status:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return answer[1]


async def metrics(port, until=lambda _: True):
    """Each sample by its name followed by its labels' values."""
    async with asyncio.timeout(20):
        while True:
            families = text_string_to_metric_families(await answers(port, "/metrics", 200))
            samples = (sample for family in families for sample in family.samples)
            found = {" ".join([each.name, *each.labels.values()]): each.value for each in samples}
            if until(found):
                return found
            await asyncio.sleep(0.05)
