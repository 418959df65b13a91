"""The parts of the pages under Project."""
