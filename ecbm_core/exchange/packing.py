"""A whole project as one file."""

SUFFIX = ".ecbm"
