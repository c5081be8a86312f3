"""The built-in tools that reach outside the tree: a module each, with a function `tool(context)`."""

from cordbot.agent.tools import fetchable_links, find_people, read_file, send_to_code

# A model sees them in this order. Add to the end, because they begin every cached prompt.
BUILT_IN = {
    "find_people": find_people.tool,
    "read_file": read_file.tool,
    "web_links": fetchable_links.tool,
    "send_to_code": send_to_code.tool,
}
