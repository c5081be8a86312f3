"""What people and programs can do with Cord, whichever way they come in. Each call checks who is acting."""
