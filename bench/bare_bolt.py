"""The least a durable Slack app can do: one insert, flushed to disk, and then the ack."""

import json
import os
import re

import aiosqlite
from aiohttp import web
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient


async def application():
    database = await aiosqlite.connect(os.environ["BARE_DATABASE"], isolation_level=None)
    await database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE seen (body)")
    client = AsyncWebClient(os.environ.pop("SLACK_BOT_TOKEN"), os.environ["SLACK_API_URL"])
    app = AsyncApp(client=client, process_before_response=True)

    @app.command("/cord")
    @app.action(re.compile(".*"))
    async def keep(ack, body):
        await database.execute("INSERT INTO seen VALUES (?)", [json.dumps(body)])
        await ack()

    return app.web_app()


if __name__ == "__main__":
    web.run_app(application(), host="127.0.0.1", port=int(os.environ["CORD_PORT"]), print=None)
