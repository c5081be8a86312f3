"""The `cordbot` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import atexit
import contextlib
import errno
import functools
import gc
import io
import sys
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, NoReturn

import typer

import cordbot
from cordbot.errors import UserError
from cordbot.interfaces.cli import evaluate, maintain, records, run, serve_and_setup, tokens

# A subcommand returns its exit status, or None for 0.
Subcommand = Callable[..., Coroutine[Any, Any, int | None]]
COMMANDS: dict[str, Subcommand] = {
    "serve": serve_and_setup.serve,
    "setup": serve_and_setup.setup,
    "doctor": serve_and_setup.doctor,
    "worker": serve_and_setup.worker,
    "demo": serve_and_setup.demo,
    "run": run.run,
    "runs": records.runs,
    "search": records.search,
    "show": records.show,
    "export": records.export,
    "eval": evaluate.evaluate,
    "mcp": run.mcp,
    "backup": maintain.backup,
    "restore": maintain.restore,
    "migrate": maintain.migrate,
    "delete": maintain.delete,
    "forget": maintain.forget,
    "spend": records.spend,
}
TOKEN_COMMANDS: dict[str, Subcommand] = {
    "create": tokens.create,
    "list": tokens.list_all,
    "revoke": tokens.revoke,
}
_LONG_RUNNING = ("serve", "worker", "demo")
BAD_INPUT, INTERRUPTED = 2, 130
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def as_command(subcommand: Subcommand) -> Callable[..., None]:
    """Adds what every command needs: an event loop, an exit status, and plain error messages."""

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
    """Refuses text that is not UTF-8. A path is not checked, since its name may hold any bytes."""
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, str) and each.encode(errors="replace").decode() != each:
            # It is not quoted, since it may be a URL with a password.
            raise typer.BadParameter("An argument is not UTF-8 text. Check your terminal's encoding.")


def _fail(message: str) -> NoReturn:
    typer.echo(f"cordbot: {message}", err=True)
    raise typer.Exit(BAD_INPUT)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"cordbot {cordbot.__version__}")
        raise typer.Exit


app = typer.Typer(
    help="Split a goal into a tree of Claude agents and teammates, in Slack or at the terminal.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for name, subcommand in COMMANDS.items():
    app.command(name)(as_command(subcommand))
_token = typer.Typer(help="Make, list and revoke the tokens of the HTTP API.", no_args_is_help=True)
for name, subcommand in TOKEN_COMMANDS.items():
    _token.command(name)(as_command(subcommand))
app.add_typer(_token, name="token")


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    # A short command is mostly imports, whose objects the collector would walk again and again, and at exit.
    if context.invoked_subcommand not in _LONG_RUNNING:
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
