"""Words the small phrases that several views share."""

from collections.abc import Sequence
from datetime import UTC, datetime

from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.views.markdown import unmarked
from cordbot.interfaces.slack.views.text import NO_LINKS, Links, line, only_those_in
from cordbot.records import RunSummary
from cordbot.tree.model import FORMER_MEMBER, Node, Person, Run
from cordbot.tree.tree import Tree

ICONS = {
    "blocked": "🕒",
    "running": "⏳",
    "waiting": "⏳",
    "paused": "⏸️",
    "complete": "✅",
    "skipped": "⏭️",
    "rejected": "🚫",
    "failed": "❌",
    "stopped": "⏹️",
}


def icon(node: Node) -> str:
    if node.is_unanswered:
        return "➖"
    return "🙋" if node.awaits_people else ICONS[node.state]


def state(status: str) -> str:
    return {"complete": "done", "rejected": "not approved", "blocked": "not started"}.get(status, status)


def state_of(node: Node) -> str:
    return "unanswered" if node.is_unanswered else state(node.state)


def titled(node: Node, most: int = 100, links: Links = NO_LINKS) -> str:
    return f"{node.ref} {line(title(node, most), most, links)}"


def title(node: Node, most: int) -> str:
    """Returns enough of a title for that many characters of plain text. A person's goal stays as typed."""
    first_paragraph = node.title[: 4 * most + 1].partition("\n\n")[0]
    return node.goal if node.parent is None else unmarked(first_paragraph)


def peoples_links(tree: Tree, *nodes: Node) -> Links:
    """Returns the addresses that people wrote: in the request, and in their answers to these questions."""
    typed = (
        answer.text
        for node in nodes
        if node.question and not node.question.to_parent
        for answer in node.question.answers
    )
    return only_those_in(tree.root.goal, *tree.run.links, *typed)


def name(person: Person) -> str:
    """Names the person without mentioning them."""
    return line(person.name, 60, "hidden")


def mention(person: Person) -> str:
    return FORMER_MEMBER if person.name == FORMER_MEMBER else f"<@{person.id}>"


def series(items: Sequence[str], most: int = 8, separator: str = ", ", total: int | None = None) -> str:
    """With `total`, the items need only be the first of that many."""
    more = (total or len(items)) - most
    return separator.join(items[:most]) + (f" and {more} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def names(people: Sequence[Person], most: int = 8) -> str:
    return series([name(person) for person in people[:most]], most, total=len(people))


def steps(nodes: Sequence[Node], most: int = 5) -> str:
    return series([titled(node, 80) for node in nodes[:most]], most, " · ", len(nodes))


def listed_run(run: RunSummary, url: str) -> str:
    cost = money(run.spent, run.cost_is_estimate)
    about = state(run.status), place(run.channel or ""), f"started {moment(run.created_at)}", cost
    return f"{ICONS[run.status]} <{url}|{line(run.title, 120, 'hidden')}>\n{' · '.join(about)}"


def place(channel: str) -> str:
    return "in a DM" if is_dm(channel) else f"in <#{channel}>"


def money(amount: float, is_estimate: bool = False) -> str:
    if is_estimate:
        return f"about ${amount:,.2f}"
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def spent(run: Run) -> str:
    return money(run.spent, run.cost_is_estimate)


def moment(at: float, with_time: bool = True) -> str:
    """Slack shows this time in each reader's own time zone."""
    fallback = f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC"
    pattern = "{date_short_pretty} at {time}" if with_time else "{date_short_pretty}"
    return f"<!date^{int(at)}^{pattern}|{fallback}>"
