"""`cordbot eval`."""

from typing import Annotated, Literal

import typer

from cordbot.cli.running import execute

commands = typer.Typer()
Tier = Literal["fast", "standard", "deep"]


@commands.command("eval")
def evaluate(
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
    tier: Annotated[Tier, typer.Option(help="Whose model to check.")] = "standard",
    budget: Annotated[
        float,
        typer.Option(
            help="Dollars to spend at most. Only web and code tools can overshoot it.", min=0.01, max=10_000
        ),
    ] = 2,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every call in full.")] = False,
) -> None:
    """Check how the configured model behaves with Cord's prompts and tools. This calls it, and costs money.

    Exits with 0 if every check passed, 1 if any failed, and 2 if any could not be judged.
    """
    if show is not None and (only or list_checks):
        raise typer.BadParameter("--show takes no --only or --list.")
    if show is not None:
        execute(_show(show, tier))
    elif list_checks:
        execute(_list(only or [], as_json))
    else:
        raise typer.Exit(execute(_evaluate(only or [], tier, repeat, budget, as_json)))


async def _list(only: list[str], as_json: bool) -> None:
    import json

    from cordbot.evaluation.checks import chosen

    checks = chosen(only)
    if as_json:
        typer.echo(json.dumps([{"name": check.name, "about": check.about} for check in checks]))
    else:
        width = max(len(check.name) for check in checks)
        typer.echo("\n".join(f"{check.name:<{width}}  {check.about}" for check in checks))


async def _show(name: str, tier: Tier) -> None:
    import json
    import logging

    from cordbot import logs
    from cordbot.evaluation.checks import chosen
    from cordbot.evaluation.suite import first_request
    from cordbot.settings import load_settings

    logs.configure(logging.ERROR)
    typer.echo(json.dumps(await first_request(load_settings(), chosen([name])[0], tier), indent=2))


async def _evaluate(only: list[str], tier: Tier, repeat: int, budget: float, as_json: bool) -> int:
    import logging

    from cordbot import logs
    from cordbot.evaluation import suite
    from cordbot.evaluation.checks import chosen
    from cordbot.settings import load_settings

    logs.configure(logging.ERROR)
    checks = chosen(only)
    report = await suite.evaluate(load_settings(), checks, tier, repeat, budget)
    typer.echo(report.as_json() if as_json else report.as_text())
    return report.exit_status
