"""`web_links`: the links that `web_fetch` may open, of which no model wrote any."""

from typing import Any

from cordbot.agent.tools.tool import Output, Tool, ToolContext
from cordbot.store import trees
from cordbot.tree.model import Run
from cordbot.tree.questions import visible_answers
from cordbot.tree.text import links_in, page

DESCRIPTION = "List this run's links. web_fetch opens a given link only after this."
SCHEMA = {"type": "object", "properties": {"offset": {"type": "integer", "minimum": 0}}}


def tool(kit: ToolContext) -> Tool:
    async def list_links(run: Run, arguments: dict[str, Any]) -> Output:
        events = await kit.engine.database.read(lambda connection: trees.history(connection, run.id))
        tree = await kit.engine.view(run.id)
        # An option is a model's text, even when a person picks it.
        asked = (node for node in tree.nodes.values() if node.question and not node.question.to_parent)
        typed = [
            *(tree.root.goal, run.instructions, *run.links),
            *(event.text for event in events if event.kind == "noted"),
            *(answer.text for node in asked for answer in visible_answers(node)),
        ]
        found = (source.url for node in tree.nodes.values() for source in node.sources)
        links = "\n".join(dict.fromkeys((*links_in(" ".join(typed)), *found)))
        return Output(page(links, int(arguments.get("offset", 0))) or "There are none. Use web_search.")

    return Tool("web_links", DESCRIPTION, SCHEMA, list_links, serves="web_fetch")
