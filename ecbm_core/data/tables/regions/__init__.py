"""The columns of a table that give boxes or name masks."""
