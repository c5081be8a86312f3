"""For whoever installs and runs Cord: setup, checks, health, metrics and what logs must not show."""
