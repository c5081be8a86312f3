"""The `cordbot` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import typer

from cordbot.cli import demo, evaluate, maintain, mcp, operate, records, run, serve

app = typer.Typer(
    help="Split a goal into a tree of Claude agents and teammates, in Slack or at the terminal.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (serve, operate, demo, run, records, evaluate, mcp, maintain):
    app.add_typer(module.commands)
