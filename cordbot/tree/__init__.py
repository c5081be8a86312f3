"""The protocol: commands that change a `Tree` in memory. No I/O, no clock, no SDK."""
