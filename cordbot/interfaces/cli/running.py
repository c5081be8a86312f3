"""What is the same for every command: its event loop, its exit status, and errors that a person can fix."""

import contextlib
import errno
import functools
import io
import sys
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

import typer

from cordbot.errors import UserError

# Returns the exit status, or None for 0.
Subcommand = Callable[..., Coroutine[Any, Any, int | None]]
BAD_INPUT, INTERRUPTED = 2, 130
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def as_command(subcommand: Subcommand) -> Callable[..., None]:
    @functools.wraps(subcommand)
    def command(**arguments: object) -> None:
        import asyncio

        for value in arguments.values():
            _check_encoding(value)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # Its encoding may lack a character.
        try:
            status = asyncio.run(subcommand(**arguments))
        except UserError as error:
            _fail(str(error))
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            with contextlib.suppress(OSError):
                sys.stdout.close()  # Python would try again at exit.
            _fail(f"Cannot write everything: {error.strerror}.")
        except KeyboardInterrupt:
            status = INTERRUPTED
        raise typer.Exit(status or 0)

    return command


def _check_encoding(value: object) -> None:
    """A path is no `str`, and may hold any bytes."""
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, str) and each.encode(errors="replace").decode() != each:
            # It is not quoted, since it may be a URL with a password.
            raise typer.BadParameter("An argument is not UTF-8 text. Check your terminal's encoding.")


def _fail(message: str) -> NoReturn:
    typer.echo(f"cordbot: {message}", err=True)
    raise typer.Exit(BAD_INPUT)
