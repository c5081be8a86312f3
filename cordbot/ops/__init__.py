"""Runs the bot as a service, with its wiring, logs, health checks, metrics and maintenance."""
