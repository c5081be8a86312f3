"""The demo's scripted run: REST or GraphQL. The company and its figures are made up."""

import re
from collections.abc import Callable

from cordbot.sandbox.model import ModelRequest, Reply
from cordbot.sandbox.script import Script, Turn, ask, fork, spawn, wait_for

GOAL = "Should we move our API from REST to GraphQL? Ask @sre-lead about our scale."
QUESTION = "How many concurrent users do you serve at peak?"
OPTIONS = ("<1K", "1K-10K", "10K-100K", ">100K")

AUDIT = """The API has **47 endpoints, and 12 of them are deeply nested.**

- The mobile dashboard makes 9 requests to draw one screen; the order history makes 6.
- 81% of reads are served from the CDN, keyed by URL.
- The other 35 endpoints are plain CRUD and draw no complaints."""

RESEARCH = """GraphQL **saves round trips, and gives up URL-based caching.**

- Clients fetch a whole screen in one request and choose their fields.
- Caching needs persisted queries, and each resolver needs batching to avoid N+1 reads.
- Query cost limits and a schema registry become things you operate."""

COMPARISON = """**REST with batch endpoints wins on everything but flexibility**, given a peak of: {scale}.

| | REST + batch | GraphQL |
|---|---|---|
| Dashboard requests | 1 | 1 |
| CDN caching | kept | rebuilt |
| Effort | 2 weeks | 2 quarters |"""

RECOMMENDATION = """**Stay on REST, and add two batch endpoints.**

Only the dashboard and the order history suffer from nesting, and a batch endpoint fixes each in about a \
week. GraphQL would fix the same two screens in two quarters, and put at risk the CDN cache that carries 81% \
of your reads. Peak concurrent users: {scale}.

Look again if you open the API to third parties, or if more than five screens need batch endpoints."""


def script(seconds: float = 0) -> Script:
    """Every goal gets this run. `seconds` is how long each reply takes."""

    def saying(text: str, slowness: float = 1) -> Callable[[ModelRequest], Reply]:
        return lambda request: Reply(text.format(scale=_scale(request)), delay=seconds * slowness)

    def plan(request: ModelRequest) -> Turn:
        mentioned = re.search(r"Mentioned in the request: .*?\(id ([UWS]\w+)\)", request.first_text)
        whom = {"assignees": [mentioned[1]]} if mentioned else {}
        calls = (
            spawn(
                "Audit the REST API", label="audit", prompt="Count the endpoints and find where clients hurt."
            ),
            spawn("Research GraphQL trade-offs", label="research", prompt="What would we gain, and take on?"),
            ask(QUESTION, *OPTIONS, label="scale", blocked_by=["audit"], **whom),
            fork(
                "Compare the options",
                label="compare",
                blocked_by=["research", "scale"],
                prompt="Use a table.",
            ),
            fork(
                "Recommend one", label="recommend", blocked_by=["compare"], prompt="Write for the requester."
            ),
            wait_for(result_from="recommend"),
        )
        return Reply(calls=calls, delay=seconds / 2)

    return Script(
        {
            "": plan,
            "Audit the REST API": saying(AUDIT),
            "Research GraphQL trade-offs": saying(RESEARCH, 1.8),
            "Compare the options": saying(COMPARISON),
            "Recommend one": saying(RECOMMENDATION),
        },
        default="This demo replays a script. Start it with ANTHROPIC_API_KEY set to talk to Claude.",
    )


def _scale(request: ModelRequest) -> str:
    answer = re.search(rf"{re.escape(QUESTION)}\n\n[^:\n]*: (.*)", request.first_text)
    return answer[1] if answer else "not known"
