"""The tools that Anthropic runs: web search, web fetch and code execution."""

import mimetypes
import re
from typing import Any, Protocol

from cordbot.agent.tools import Output, Tool
from cordbot.engine.engine import Engine
from cordbot.models import ModelError
from cordbot.store import files, trees
from cordbot.store.files import File
from cordbot.tree.model import Refused, Run
from cordbot.tree.questions import visible_answers
from cordbot.tree.reading import page

USES_PER_CALL = 5
TOKENS_PER_PAGE = 20_000
_URL = re.compile(r"https?://[^\s<>|\"]*[^\s<>|\".,;:!?)\]']")

WEB: tuple[dict[str, Any], ...] = (
    {
        "type": "web_search_20260318",
        "name": "web_search",
        "max_uses": USES_PER_CALL,
        "allowed_callers": ["direct"],
    },
    {
        "type": "web_fetch_20260318",
        "name": "web_fetch",
        "max_uses": USES_PER_CALL,
        "max_content_tokens": TOKENS_PER_PAGE,
        "allowed_callers": ["direct"],
        # Prompts and results are written by models and arrive as user text. If their URLs were fetchable, a
        # planted instruction could have one agent put private data in a URL and another fetch it.
        "url_sources": {
            "user_input": {"type": "none"},
            "client_tool_results": {
                "type": "only",
                "tools": [{"type": "tool_reference", "name": "web_links"}],
            },
            "server_tool_results": {"type": "all"},
        },
    },
)
CODE: tuple[dict[str, Any], ...] = ({"type": "code_execution_20260521", "name": "code_execution"},)


class FileHost(Protocol):
    async def upload(self, name: str, data: bytes) -> str: ...

    async def download(self, file_id: str) -> tuple[str, bytes]: ...


def links_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_URL.findall(text)))


def web_links(engine: Engine) -> Tool:
    async def trusted_links(run: Run, arguments: dict[str, Any]) -> Output:
        events = await engine.database.read(lambda connection: trees.history(connection, run.id))
        tree = await engine.view(run.id)
        # An option is a model's text, even when a person picks it.
        asked = (node for node in tree.nodes.values() if node.question and not node.question.to_parent)
        typed = [
            *(tree.root.goal, run.instructions, *run.links),
            *(event.text for event in events if event.kind == "noted"),
            *(answer.text for node in asked for answer in visible_answers(node)),
        ]
        found = (source.url for node in tree.nodes.values() for source in node.sources)
        links = "\n".join(dict.fromkeys((*links_in(" ".join(typed)), *found)))
        return Output(page(links, arguments.get("offset", 0)) or "There are none. Use web_search.")

    return Tool(
        "web_links",
        "List the links that people wrote in this run, and the sources that its nodes found. "
        "web_fetch opens only these and search results, so call this before fetching a link you were given.",
        {"type": "object", "properties": {"offset": {"type": "integer", "minimum": 0}}},
        trusted_links,
        serves="web_fetch",
    )


def send_to_code(engine: Engine, host: FileHost) -> Tool:
    async def upload(run: Run, arguments: dict[str, Any]) -> Output:
        name = arguments["name"]
        file = await engine.database.read(lambda connection: files.load(connection, run.id, name))
        if file is None:
            raise Refused(
                f"This run has no file named {name!r}. Its files: {', '.join(run.files) or 'none'}."
            )
        try:
            return Output(f"{name} is in your container.", uploads=(await host.upload(name, file.data),))
        except ModelError as error:
            raise Refused(str(error)) from None

    return Tool(
        "send_to_code",
        "Put one of the run's files into your code execution container. Do sums and charts with code, "
        "not in your head. Files that code leaves in $OUTPUT_DIR are kept and posted to the thread.",
        {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
        upload,
        serves="code_execution",
    )


async def fetch_produced(host: FileHost, file_ids: list[str]) -> tuple[list[File], list[str]]:
    """The files that code made, and a sentence for each that could not be had."""
    produced, problems = [], []
    for file_id in file_ids:
        try:
            name, data = await host.download(file_id)
        except ModelError as error:
            problems.append(f"A file that code made could not be fetched. {error}")
        else:
            produced.append(File(name, mimetypes.guess_type(name)[0] or "application/octet-stream", data))
    return produced, problems
