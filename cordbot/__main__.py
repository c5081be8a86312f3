"""`python -m cordbot`."""

from cordbot.interfaces.cli import app

app(prog_name="cordbot")
