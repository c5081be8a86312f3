"""Tables, migrations and queries. The database is the only state."""
