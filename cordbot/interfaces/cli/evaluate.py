"""`cordbot eval`."""

import json
from typing import Annotated, Literal

import typer


async def evaluate(
    only: Annotated[
        list[str] | None, typer.Option(help="Run just this check. Repeat for more.", metavar="NAME")
    ] = None,
    list_checks: Annotated[bool, typer.Option("--list", help="List the checks. Needs no key.")] = False,
    show: Annotated[
        str | None,
        typer.Option(
            help="Print what the model is first sent in a check, as JSON. Needs no key.", metavar="NAME"
        ),
    ] = None,
    repeat: Annotated[int, typer.Option(help="How many times to run each check.", min=1, max=100)] = 1,
    tier: Annotated[
        Literal["fast", "standard", "deep"], typer.Option(help="Whose model to check.")
    ] = "standard",
    budget: Annotated[
        float,
        typer.Option(
            help="Dollars to spend at most. Only web and code tools can overshoot it.", min=0.01, max=10_000
        ),
    ] = 2,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every call in full.")] = False,
) -> int:
    """Check how the configured model behaves with Cord's prompts and tools. This calls it, and costs money.

    Exits with 0 if every check passed, 1 if any failed, and 2 if any could not be judged.
    """
    if show is not None and (only or list_checks):
        raise typer.BadParameter("--show takes no --only or --list.")
    from cordbot.evaluation.checks import select_checks

    checks = select_checks([show] if show is not None else only or [])
    if list_checks:
        typer.echo(_listing({check.name: check.about for check in checks}, as_json))
        return 0

    import logging

    from cordbot.evaluation import suite
    from cordbot.ops import logs
    from cordbot.settings import load_settings

    logs.configure(logging.ERROR)
    if show is not None:
        typer.echo(json.dumps(await suite.first_request(load_settings(), checks[0], tier), indent=2))
        return 0
    report = await suite.evaluate(load_settings(), checks, tier, repeat, budget)
    typer.echo(report.as_json() if as_json else report.as_text())
    return report.exit_status


def _listing(checks: dict[str, str], as_json: bool) -> str:
    if as_json:
        return json.dumps([{"name": name, "about": about} for name, about in checks.items()])
    width = max(map(len, checks))
    return "\n".join(f"{name:<{width}}  {about}" for name, about in checks.items())
