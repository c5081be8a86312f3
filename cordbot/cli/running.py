"""Runs a command's coroutine, and turns the errors that a person can fix into a message."""

from collections.abc import Coroutine
from typing import Any, TypeVar

import typer

T = TypeVar("T")
INTERRUPTED = 130


def execute(main: Coroutine[Any, Any, T]) -> T:
    import asyncio

    from cordbot.errors import UserError

    try:
        return asyncio.run(main)
    except UserError as error:
        typer.echo(f"cordbot: {error}", err=True)
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None
