"""An outside agent that follows a plan: for each goal, what to do at each start. It logs what it saw."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

folder, config = map(Path, sys.argv[1:3])
server = json.loads(config.read_text())["mcpServers"]["cord"]
prompt = sys.stdin.read()
goal = re.search(r'<task node="#\d+">\n<goal>(.*?)</goal>', prompt)[1]
starts = json.loads((folder / "plan.json").read_text())[goal]
number = len(list(folder.glob(f"{goal}.*.log")))
seen = {"prompt": prompt, "env": dict(os.environ), "pids": [os.getpid()], "replies": [], "argv": sys.argv}
seen |= {"cwd": str(Path.cwd()), "files": [*map(str, Path.cwd().iterdir()), *map(str, Path.home().iterdir())]}


def log():
    (draft := folder / f"{os.getpid()}.draft").write_text(json.dumps(seen))
    draft.replace(folder / f"{goal}.{number}.log")


def call(name, fields):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": fields}}
    headers = server["headers"] | {"Content-Type": "application/json", "Accept": "application/json"}
    with urllib.request.urlopen(
        urllib.request.Request(server["url"], json.dumps(body).encode(), headers)
    ) as reply:
        return json.load(reply)["result"]


async def through_stdio(calls):
    from mcp import Client, StdioServerParameters

    relay = StdioServerParameters(command=sys.executable, args=["-m", "cordbot", "mcp"], env=dict(os.environ))
    async with Client(relay) as client:
        seen["tools"] = [tool.model_dump() for tool in (await client.list_tools()).tools]
        for name, fields in calls:
            seen["replies"].append((await client.call_tool(name, fields)).model_dump(by_alias=True))


log()
for action, detail in starts[min(number, len(starts) - 1)]:
    match action:
        case "@print":
            sys.stdout.buffer.write(os.fsencode(detail))
        case "@flood":
            sys.stdout.write("x" * 9 * 2**20)
        case "@exit":
            sys.exit(os.path.expandvars(detail))
        case "@await":
            while not (folder / detail).exists():
                time.sleep(0.01)
        case "@hang":
            seen["pids"].append(subprocess.Popen(["sleep", "100"]).pid)
            log()
            time.sleep(100)
        case "@stdio":
            import asyncio

            asyncio.run(through_stdio(detail))
        case _:
            seen["replies"].append(call(action, detail))
    log()
