"""App Home: what waits on a person, and their runs, schedules and playbooks."""
