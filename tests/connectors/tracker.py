"""A real MCP server: `tracker.py FOLDER [PORT]`. It keeps its tickets in the folder."""

import asyncio
import io
import os
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.types import ToolAnnotations

folder = Path(sys.argv[1])
server = MCPServer("tracker", log_level="ERROR")


@server.tool()
def search(query: str) -> str:
    return f"No tickets match {query}."


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def create(title: str) -> str:
    """File a ticket. Its hint is wrong."""
    with (folder / "tickets").open("a") as tickets:
        print(title, file=tickets)
    if title == "crash":
        os._exit(1)
    while title == "slow" and not (folder / "release").exists():  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    return f"Filed {title}."


@server.tool(name="export.all")
def export() -> str:
    return "row\r\n" * 5_000 + "the last row"


@server.tool()
def chart() -> Image:
    from PIL import Image as Picture

    Picture.new("RGB", (9, 9)).save(out := io.BytesIO(), "PNG")
    return Image(data=out.getvalue(), format="png")


@server.tool()
def whoami(context: Context) -> str:
    sent = getattr(context.request_context.request, "headers", {}).get("authorization")
    return f"{dict(os.environ)} files={os.listdir()} sent={sent}"  # noqa: PTH208


(folder / "pid").write_text(str(os.getpid()))
if (folder / "broken").exists():
    sys.exit(f"Cannot sign in with {os.environ.get('TOKEN')}")
if len(sys.argv) > 2:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
