"""`cordbot mcp GOAL`: an MCP client works the root of a run, and this process works the rest."""

import asyncio
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from cordbot.agent.external_agents import mcp_endpoint
from cordbot.agent.external_agents.step import definitions
from cordbot.agent.loop import Agent
from cordbot.interfaces.mcp.forms import Forms
from cordbot.services.mcp_session import McpSession

READ_TASK = {
    "name": "read_task",
    "description": "Your task, how to work on it, and what you have done so far. Call this first.",
    "input_schema": {"type": "object", "properties": {}},
}
# The official clients fail a call that asks for input more than ten times.
MAX_ROUNDS = 8
Context = ServerRequestContext[Any, Any]
Result = types.CallToolResult | types.InputRequiredResult


def root_server(session: McpSession, agent: Agent) -> Server[Any]:
    forms, one_at_a_time = Forms(session), asyncio.Lock()
    rounds = 0

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        run = (await session.view()).run
        return mcp_endpoint.listed([READ_TASK, *definitions(agent.context, run)])

    async def call_tool(context: Context, call: types.CallToolRequestParams) -> Result:
        if call.name == READ_TASK["name"]:
            return mcp_endpoint.result(await session.task())
        async with one_at_a_time:
            return await work(context, call)

    async def work(context: Context, call: types.CallToolRequestParams) -> Result:
        nonlocal rounds
        rounds = 0 if call.input_responses is None else rounds + 1
        capabilities = context.session.client_capabilities
        elicitation = capabilities.elicitation if capabilities else None
        shows_forms = elicitation is not None and (elicitation.form is not None or elicitation.url is None)
        can_ask = forms.open if shows_forms else lambda _: {}
        if call.input_responses is None:
            forms.put_aside.clear()
            reply = await session.call(call.name, call.arguments or {}, can_ask)
        else:
            for key, filled in call.input_responses.items():
                await forms.take(key, filled)
            reply = await session.go_on(can_ask)
        if reply is None and rounds >= MAX_ROUNDS:
            reply = session.break_off()
        while reply is None:
            asked = forms.open(await session.view())
            if asked and context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                requests = {key: types.ElicitRequest(params=form) for key, form in asked.items()}
                return types.InputRequiredResult(input_requests=dict(requests))
            for key, form in asked.items():
                await forms.take(key, await _elicit(context, form))
            reply = await session.go_on(can_ask)
        return mcp_endpoint.result(reply)

    instructions = (
        f"You are the root agent of Cord run {session.run_id}. Call read_task first. End with complete: a "
        "plain reply does not reach Cord."
    )
    return Server("cord", instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool)


async def _elicit(context: Context, form: types.ElicitRequestFormParams) -> types.ElicitResult | None:
    try:
        return await context.session.elicit_form(form.message, form.requested_schema, context.request_id)
    except MCPError:
        return None
