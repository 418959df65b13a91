"""A project's statistics, and the documents that present them."""
