"""A project's folder. Only this package sees SQL or a row."""
