"""`python -m bench [NAME ...]` runs the named benchmarks, or all of them."""

import asyncio
import logging
import pkgutil
import sys

from cordbot.ops import logs

BENCHMARKS = {
    "streamed": "bench.throughput:streamed",
    "engines": "bench.throughput:engines",
    "critical-path": "bench.throughput:critical_path",
    "bill": "bench.bill:bill",
    "prompt": "bench.prompt:prompt",
    "acks": "bench.responsiveness:acknowledging",
    "first-words": "bench.first_words:first_words",
    "open-questions": "bench.growth:open_questions",
    "tenfold": "bench.growth:tenfold",
    "slack-calls": "bench.slack_calls:wide_run",
    "schedules": "bench.rush:schedules",
    "crowds": "bench.rush:crowds",
    "large-workspace": "bench.rush:large_workspace",
    "commands": "bench.commands:start_up",
    "every-command": "bench.commands:every_command",
    "views": "bench.views:views",
    "tools": "bench.tools:tools",
    "intake": "bench.intake:intake",
    "features": "bench.features:features",
    "search": "bench.search:timings",
    "files": "bench.files:behind_files",
}

names = sys.argv[1:] or list(BENCHMARKS)
if unknown := set(names) - BENCHMARKS.keys():
    sys.exit(f"No benchmark is named {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
logs.configure(logging.ERROR)


async def run():
    for name in names:
        await pkgutil.resolve_name(BENCHMARKS[name])()


asyncio.run(run())
