"""`python -m cordbot`."""

from cordbot.cli import app

app(prog_name="cordbot")
