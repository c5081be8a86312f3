"""What runs the bot as a service: wiring, logs, health and metrics."""
