"""Commands: load, decide, save and enqueue in one transaction. People and channels are opaque ids here."""
