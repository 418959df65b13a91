"""Adding images, masks and tables to a project."""
