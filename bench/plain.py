"""A run's conversations held again with the bare SDK, the way a plain implementation would hold them.

The models, system prompt, tools, first messages, tool results and replies are those of the run.
"""

from dataclasses import replace
from itertools import zip_longest

import anthropic

from cordbot.agent.agent_messages import outcomes
from cordbot.sandbox.model import Fault, Reply
from cordbot.sandbox.script import node_of
from cordbot.tree.result_validation import as_text
from tests.jobs.acting import Exchange


async def replay(model, exchanges, tree, plainly):
    """Returns the new exchanges, none of them cached.

    `plainly` also gives each tool call a turn of its own, and has a parent write out the result that it
    took over with `result_from`. It thinks no more than before: once for all the calls of a response.
    """
    sent = []
    async with anthropic.AsyncAnthropic(base_url=model.url, api_key=model.api_key, timeout=60) as client:

        async def send(body, reply):
            model.script = lambda request: sent.append(Exchange(request, reply)) or reply
            response = await client.messages.create(**body)
            content = [block.to_dict(mode="json") for block in response.content]
            body["messages"] = [*body["messages"], {"role": "assistant", "content": content}]
            return [block["id"] for block in content if block["type"] == "tool_use"]

        for conversation in _conversations(exchanges):
            await _hold(send, conversation, tree, plainly)
    return sent


async def _hold(send, conversation, tree, plainly):
    body = _unmarked(conversation[0].request.body) | {"stream": False}
    replies = [exchange.reply for exchange in conversation]
    answers = [_unmarked(exchange.request.messages[-1]["content"]) for exchange in conversation[1:]]
    last = replies[-1]
    if plainly and isinstance(last, Reply) and any("result_from" in call.input for call in last.calls):
        parent = tree[int(node_of(conversation[0].request).removeprefix("#"))]
        answers.append(_waking(tree, parent))
        replies.append(Reply(as_text(parent.result), thinking=last.thinking))
    for reply, answer in zip_longest(replies, answers, fillvalue=[]):
        if isinstance(reply, Fault):
            return  # A refused request is free on both sides.
        for part in _one_call_each(reply) if plainly else [reply]:
            ids = await send(body, part)
            results = [block | {"tool_use_id": id_} for id_, block in zip(ids, answer, strict=False)]
            answer = answer[len(ids) :]
            # Uploads follow the results, so they go with the last of them.
            others = answer * all(block["type"] != "tool_result" for block in answer)
            body["messages"] = [*body["messages"], {"role": "user", "content": results + others}]


def _conversations(exchanges):
    conversations, latest = [], {}
    for exchange in exchanges:
        node = node_of(exchange.request)
        if exchange.request.turn == 0:
            latest[node] = []
            conversations.append(latest[node])
        latest[node].append(exchange)
    return conversations


def _one_call_each(reply):
    later = (Reply(calls=[call], thinking=False) for call in reply.calls[1:])
    return [replace(reply, calls=reply.calls[:1]), *later]


def _waking(tree, parent):
    """The results of a parent's last calls, had it been woken."""
    news = "\n".join(outcomes(tree, [child for child in tree.children(parent) if not child.reported]))
    return [
        {"type": "tool_result", "content": news if call.id == parent.wait.call_id else call.output}
        for call in parent.calls
    ]


def _unmarked(value):
    if isinstance(value, dict):
        return {key: _unmarked(inner) for key, inner in value.items() if key != "cache_control"}
    return [*map(_unmarked, value)] if isinstance(value, list) else value
