"""A project as a data set for other people and other programs."""
