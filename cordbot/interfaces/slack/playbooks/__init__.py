"""Saved goals and plans, with blanks to fill."""
