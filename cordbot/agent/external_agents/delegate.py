"""Works the nodes whose tier is `command:NAME`."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace

from cordbot.agent.external_agents.step import Step
from cordbot.agent.providers import ModelError
from cordbot.agent.providers.tiers import COMMAND
from cordbot.agent.step_context import Delegate, StepContext
from cordbot.errors import UserError
from cordbot.settings import CommandConfig
from cordbot.tree.model import Job

# This stands for the command's name when a run's root is worked through `cordbot mcp`.
CLIENT = "<client>"


@asynccontextmanager
async def open_delegate(commands: Mapping[str, CommandConfig]) -> AsyncIterator[Delegate]:
    if not commands:
        yield _put_on_hold
        return
    if os.name != "posix":
        raise UserError("[commands] in cord.toml needs Linux or macOS.")
    from cordbot.agent.external_agents.launch import Launcher
    from cordbot.agent.external_agents.mcp_endpoint import open_loopback

    launchers = {name: Launcher(name, config) for name, config in commands.items()}

    async def delegate(context: StepContext, job: Job, name: str) -> None:
        if name not in launchers:
            raise _nobody_works(job, name)
        launcher, step = launchers[name], await step_of(context, job, name)
        try:
            if opening := await step.begin(launcher.config.max_dollars):
                with loopback.admitting(step) as token:
                    outcome = await launcher.run(
                        opening.prompt, loopback.url, token, step.turn_over, context.step_seconds
                    )
                await step.finish(outcome.cost, outcome.text, outcome.fault)
        finally:
            step.close()

    async with open_loopback() as loopback:
        yield delegate


async def step_of(context: StepContext, job: Job, name: str) -> Step:
    return Step(context, job, replace((await context.engine.view(job.run)).run), f"{COMMAND}:{name}")


async def _put_on_hold(context: StepContext, job: Job, name: str) -> None:
    raise _nobody_works(job, name)


def _nobody_works(job: Job, name: str) -> ModelError:
    """Report a missing agent as an account error, which puts the run on hold and loses nothing."""
    if name == CLIENT:
        return ModelError(
            "account", f"An MCP client works its root: go on with `cordbot mcp --resume {job.run}`."
        )
    return ModelError("account", f"The outside agent {name!r} is no longer configured.")
