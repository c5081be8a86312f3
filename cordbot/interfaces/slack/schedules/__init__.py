"""Goals that run again and again."""
