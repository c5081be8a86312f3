"""Slack's mrkdwn and markdown as trees of `[tag, attributes, children]`, so the page never parses HTML."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode
from rich.emoji import Emoji

from cordbot.sandbox.slack.content import _TOKEN, _URL, unescape

Nodes = list[Any]

_EMPHASIS = {"*": "strong", "_": "em", "~": "s"}
_FENCE = re.compile(r"\n?```\n?(.+?)\n?```\n?", re.S)
_QUOTE = re.compile(r"((?:^(?:>|&gt;).*\n?)+)", re.M)
_SPAN = re.compile(
    rf"(?P<token>{_TOKEN.pattern})|`(?P<code>[^`\n]+)`|(?P<url>{_URL})|(?P<emoji>:[\w+-]+:)"
    r"|(?<![^\W_])(?P<mark>[*_~])(?!\s|(?P=mark))(?P<inner>.{1,3000}?)(?P=mark)(?![^\W_])"
)
_SHORTCODE = re.compile(r":[\w+-]+:")
# Slack's names for emoji that Rich knows by another.
_SLACK_EMOJI = {
    ":double_vertical_bar:": "⏸️",
    ":black_square_for_stop:": "⏹️",
    ":black_right_pointing_double_triangle_with_vertical_bar:": "⏭️",
    ":large_green_circle:": "🟢",
    ":large_yellow_circle:": "🟡",
    ":spiral_calendar_pad:": "🗓️",
}


def plain(text: str, emoji: bool = True) -> Nodes:
    return [_emojize(unescape(text)) if emoji else unescape(text)]


@functools.lru_cache(maxsize=4096)
def mrkdwn(text: str, verbatim: bool = False) -> Nodes:
    nodes: Nodes = []
    for index, part in enumerate(_FENCE.split(text)):
        if index % 2:
            nodes.append(["pre", {}, _code(part)])
            continue
        for place, lines in enumerate(_QUOTE.split(part)):
            if place % 2:
                quoted = re.sub(r"^(>|&gt;) ?", "", lines.removesuffix("\n"), flags=re.M)
                nodes.append(["blockquote", {}, list(_spans(quoted, verbatim))])
            else:
                nodes += _spans(lines, verbatim)
    return nodes


@functools.lru_cache(maxsize=4096)
def markdown(text: str) -> Nodes:
    return _children(SyntaxTreeNode(_MARKDOWN.parse(text)))


def _emojize(text: str) -> str:
    return _SHORTCODE.sub(lambda code: _SLACK_EMOJI.get(code[0]) or Emoji.replace(code[0]), text)


def _spans(text: str, verbatim: bool) -> Iterator[Any]:
    done = 0
    for span in _SPAN.finditer(text):
        yield unescape(text[done : span.start()])
        done = span.end()
        if span["token"]:
            yield _token(span["token"])
        elif span["code"]:
            yield ["code", {}, _code(span["code"])]
        elif span["url"]:
            yield unescape(span[0]) if verbatim else _token(f"<{span[0]}>")
        elif span["emoji"]:
            yield _emojize(span[0])
        else:
            yield [_EMPHASIS[span["mark"]], {}, list(_spans(span["inner"], verbatim))]
    yield unescape(text[done:])


def _code(text: str) -> Nodes:
    """Tokens stay live inside code, as in Slack."""
    nodes: Nodes = []
    done = 0
    for token in _TOKEN.finditer(text):
        nodes += [unescape(text[done : token.start()]), _token(token[0])]
        done = token.end()
    return [*nodes, unescape(text[done:])]


def _token(written: str) -> Nodes:
    target, _, label = map(unescape, written[1:-1].partition("|"))
    if target.startswith("!date^"):
        at, _, rest = target.removeprefix("!date^").partition("^")
        return ["date", {"at": at, "format": rest.partition("^")[0]}, [label]]
    if target[0] in "@#!":
        return ["mention", {"id": target.removeprefix("!subteam^").lstrip("@#!")}, []]
    return ["a", {"href": target}, [label or target]]


def _slack_token(state: StateInline, silent: bool) -> bool:
    if not (token := _TOKEN.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("slack", "", 0).content = token[0]
    state.pos = token.end()
    return True


_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_MARKDOWN.inline.ruler.before("autolink", "slack", _slack_token)


def _children(parent: SyntaxTreeNode) -> Nodes:
    return [made for child in parent.children for made in _convert(child)]


def _convert(node: SyntaxTreeNode) -> Nodes:
    match node.type:
        case "text":
            return [_emojize(node.content)]
        case "slack":
            return [_token(node.content)]
        case "softbreak" | "hardbreak":
            return [["br", {}, []]]
        case "code_inline":
            return [["code", {}, [node.content]]]
        case "fence" | "code_block":
            return [["pre", {}, [node.content.removesuffix("\n")]]]
        case "link" | "image":  # Slack shows an image as a link to it.
            return [["a", {"href": node.attrs.get("href") or node.attrs.get("src")}, _children(node)]]
    if node.type == "inline" or node.hidden:
        return _children(node)
    attributes: dict[str, Any] = {"start": node.attrs["start"]} if "start" in node.attrs else {}
    if "style" in node.attrs:
        attributes["class"] = str(node.attrs["style"]).removeprefix("text-align:")
    return [[node.tag, attributes, _children(node)]]
