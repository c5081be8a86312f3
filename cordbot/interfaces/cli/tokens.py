"""`cordbot token create`, `list` and `revoke`."""

import re
import time
from typing import Annotated

import typer

Name = Annotated[str, typer.Argument(help="What uses it, such as deploy.")]


async def create(
    name: Name,
    user: Annotated[str, typer.Option(metavar="U…", help="The member id of the person that it acts as.")],
    channel: Annotated[list[str], typer.Option(metavar="C…", help="A channel's id. Repeat it for more.")],
) -> None:
    """Make a token and print it, this once."""
    from cordbot.ops.database_admin import open_tokens

    if not re.fullmatch(r"[UW][A-Z0-9]{2,}", user):
        raise typer.BadParameter("Use Copy member ID, in the person's profile.", param_hint="--user")
    if not all(re.fullmatch(r"[CGD][A-Z0-9]{2,}", each) for each in channel):
        raise typer.BadParameter("Use the id at the foot of the channel's details.", param_hint="--channel")
    async with open_tokens() as tokens:
        typer.echo(await tokens.create(name, user, channel, time.time()))
    typer.echo("Keep it now: Cord stores only its hash.", err=True)


async def list_all() -> None:
    """List each token's name, person, channels and day of making."""
    from cordbot.ops.database_admin import open_tokens

    async with open_tokens() as tokens:
        listed = await tokens.listed()
    for each in listed:
        made = time.strftime("%Y-%m-%d", time.gmtime(each.created_at))
        typer.echo("\t".join((each.name, each.person, ",".join(each.channels), made)))
    if not listed:
        typer.echo("There is no token, so the HTTP API is off.", err=True)


async def revoke(name: Name) -> None:
    """Revoke a token at once. The runs that it started go on in Slack."""
    from cordbot.ops.database_admin import open_tokens

    async with open_tokens() as tokens:
        await tokens.revoke(name)
    typer.echo(f"Revoked {name}.")
