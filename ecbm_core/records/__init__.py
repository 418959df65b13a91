"""Questions, cases, answers and final labels, as plain data."""
