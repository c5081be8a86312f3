"""The `cordbot` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc

import typer

from cordbot.interfaces.cli import demo, evaluate, maintain, mcp, operate, records, run
from cordbot.interfaces.cli.running import Subcommand, as_command

COMMANDS: dict[str, Subcommand] = {
    "serve": operate.serve,
    "setup": operate.setup,
    "doctor": operate.doctor,
    "worker": operate.worker,
    "demo": demo.demo,
    "run": run.run,
    "runs": records.runs,
    "show": records.show,
    "export": records.export,
    "eval": evaluate.evaluate,
    "mcp": mcp.mcp,
    "backup": maintain.backup,
    "restore": maintain.restore,
    "migrate": maintain.migrate,
    "delete": maintain.delete,
    "spend": records.spend,
}
_SERVICES = ("serve", "worker", "demo")

app = typer.Typer(
    help="Split a goal into a tree of Claude agents and teammates, in Slack or at the terminal.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for name, subcommand in COMMANDS.items():
    app.command(name)(as_command(subcommand))


@app.callback()
def _collect_less_garbage(context: typer.Context) -> None:
    # A short command is mostly imports, whose objects the collector would walk again and again, and at exit.
    if context.invoked_subcommand not in _SERVICES:
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
