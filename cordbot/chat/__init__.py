"""What a chat platform gives Cord, and what every one of them needs. Start at `platform.py`."""
