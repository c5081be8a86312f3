"""People's files, as agents read them."""
